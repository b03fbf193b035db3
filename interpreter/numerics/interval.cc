#include "interpreter/numerics/interval.h"

#include <cmath>
#include <limits>
#include <utility>
#include <vector>

namespace hloracle {
namespace {

Big ValueOfMember(uint8_t member) {
  const double size = (member & Interval::kNan) != 0 ? std::numeric_limits<double>::quiet_NaN() : HUGE_VAL;
  return Big::Of(std::copysign(size, member < Interval::kFinite ? -1 : 1));
}

template <typename Visit>
void ForEachMember(const Interval& x, Visit visit) {
  for (uint8_t member = 1; member <= Interval::kPlusNan; member *= 2) {
    if (x.has(member)) visit(member);
  }
}

Interval AtPoint(BinaryMpfr function, const Big& a, const Big& b, int64_t bits) {
  Big result(bits);
  const int ternary = function(result.get(), a.get(), b.get(), MPFR_RNDD);
  return Interval::RoundedDown(std::move(result), ternary);
}

// The ends may be limits, where an infinite result means no bound and NaN says nothing.
void IncludeCorner(Interval& hull, BinaryMpfr function, const Big& a, const Big& b, int64_t bits) {
  Interval corner = AtPoint(function, a, b, bits);
  if (corner.has(Interval::kNan)) return;
  if (corner.has(Interval::kInfinities)) corner = Interval::Between(corner.Middle(), corner.Middle());
  hull.Include(corner);
}

void IncludeCorners(Interval& hull, BinaryMpfr function, const Interval& a, const Interval& b, int64_t bits) {
  IncludeCorner(hull, function, a.lo, b.lo, bits);
  if (!a.is_point) IncludeCorner(hull, function, a.hi, b.lo, bits);
  if (!b.is_point) IncludeCorner(hull, function, a.lo, b.hi, bits);
  if (!a.is_point && !b.is_point) IncludeCorner(hull, function, a.hi, b.hi, bits);
}

// Either one zero or special value, or numbers of one sign, between ends that may be limits.
struct Piece {
  Interval range;
  bool degenerate;
};

std::vector<Piece> PiecesOf(const Interval& x) {
  std::vector<Piece> pieces;
  const auto add_single = [&](const Big& value) {
    pieces.push_back({{value, value, Interval::kFinite, true}, true});
  };
  ForEachMember(x, [&](uint8_t member) {
    if (member != Interval::kFinite) add_single(ValueOfMember(member));
  });
  if (!x.has(Interval::kFinite)) return pieces;
  for (const Big& zero : {Big::Of(-0.0), Big::Of(0.0)}) {
    if (!Below(zero, x.lo) && !Below(x.hi, zero)) add_single(zero);
  }
  if (mpfr_sgn(x.lo.get()) < 0)
    pieces.push_back({Interval::Between(x.lo, x.hi.is_negative() ? x.hi : Big::Of(-0.0)), false});
  if (mpfr_sgn(x.hi.get()) > 0)
    pieces.push_back({Interval::Between(x.lo.is_negative() ? Big() : x.lo, x.hi), false});
  return pieces;
}

// Values that are really in the piece, one at or next to each end.
std::array<Big, 2> InnerEnds(const Piece& piece) {
  std::array<Big, 2> ends{piece.range.lo, piece.range.hi};
  if (piece.degenerate) return ends;
  if (!ends[0].is_regular()) mpfr_nextabove(ends[0].get());
  if (!ends[1].is_regular()) mpfr_nextbelow(ends[1].get());
  return ends;
}

// From f(low) rounded down to f(high) rounded up.
Interval BetweenValues(BinaryMpfr function, std::array<const Big*, 2> low, std::array<const Big*, 2> high,
                       int64_t bits) {
  Interval result{Big(bits), Big(bits), Interval::kFinite};
  const int below = function(result.lo.get(), low[0]->get(), low[1]->get(), MPFR_RNDD);
  const int above = function(result.hi.get(), high[0]->get(), high[1]->get(), MPFR_RNDU);
  result.is_point = below == 0 && above == 0 && !result.lo.is_infinite() && !Below(result.lo, result.hi);
  return result;
}

// Rounding down makes x + (−x) a −0; to nearest it is +0.
template <bool kSubtracts>
int SumOfEnds(mpfr_ptr sum, mpfr_srcptr a, mpfr_srcptr b, mpfr_rnd_t rounding) {
  const int ternary = kSubtracts ? mpfr_sub(sum, a, b, rounding) : mpfr_add(sum, a, b, rounding);
  if (mpfr_zero_p(sum) && ternary == 0)
    mpfr_set_zero(sum, mpfr_signbit(a) && mpfr_signbit(b) != kSubtracts ? -1 : 1);
  return ternary;
}

template <bool kSubtracts>
Interval SumOfFiniteParts(const Interval& a, const Interval& b, int64_t bits) {
  if (a.identity != 0 && a.identity == (b.identity ^ (kSubtracts ? 0 : 1))) return Interval::Of(0.0);
  if (a.is_point && b.is_point) return AtPoint(SumOfEnds<kSubtracts>, a.lo, b.lo, bits);
  return BetweenValues(SumOfEnds<kSubtracts>, {&a.lo, kSubtracts ? &b.hi : &b.lo},
                       {&a.hi, kSubtracts ? &b.lo : &b.hi}, bits);
}

// For operands without zero, where the two extreme corners are known.
Interval SignedProduct(BinaryMpfr function, const Interval& a, const Interval& b, bool inverts_b,
                       int64_t bits) {
  const bool a_rises = !b.lo.is_negative();
  const bool b_rises = a.lo.is_negative() == inverts_b;
  return BetweenValues(function, {a_rises ? &a.lo : &a.hi, b_rises ? &b.lo : &b.hi},
                       {a_rises ? &a.hi : &a.lo, b_rises ? &b.hi : &b.lo}, bits);
}

Interval ProductOrQuotient(BinaryMpfr function, const Interval& a, const Interval& b, int64_t bits) {
  const bool divides = function == mpfr_div;
  if (a.is_anything() || b.is_anything()) return Interval::Anything();
  if (!a.is_bounded() || !b.is_bounded() || (divides && b.has_zero()))
    return OverSignedPieces(function, a, b, bits);
  if (a.is_point && b.is_point) return AtPoint(function, a.lo, b.lo, bits);
  if (!a.has_zero() && !b.has_zero()) return SignedProduct(function, a, b, divides, bits);
  Interval hull;
  IncludeCorners(hull, function, a, b, bits);
  return hull;
}

bool SameNumber(const Interval& a, const Interval& b) { return a.identity != 0 && a.identity == b.identity; }

unsigned FiniteOrders(const Interval& a, const Interval& b, bool total_order) {
  const auto less = [&](const Big& x, const Big& y) {
    return total_order ? Below(x, y) : mpfr_less_p(x.get(), y.get()) != 0;
  };
  const bool overlap = !less(a.hi, b.lo) && !less(b.hi, a.lo);
  return (less(a.lo, b.hi) ? kLess : 0) | (less(b.lo, a.hi) ? kGreater : 0) | (overlap ? kEqual : 0);
}

}  // namespace

Interval Interval::Of(Big value) {
  if (value.is_nan()) return Special(value.is_negative() ? kMinusNan : kPlusNan);
  if (value.is_infinite()) return Special(value.is_negative() ? kMinusInfinity : kPlusInfinity);
  Interval point{value, {}, kFinite, true};
  point.hi = std::move(value);
  return point;
}

Interval Interval::Between(Big low, Big high) {
  const bool point = !low.is_infinite() && !Below(low, high);
  return {std::move(low), std::move(high), kFinite, point};
}

Interval Interval::Special(uint8_t members) { return {{}, {}, members}; }

Interval Interval::Anything() {
  return {Big::Of(-HUGE_VAL), Big::Of(HUGE_VAL), kFinite | kNan | kInfinities};
}

Interval Interval::RoundedDown(Big value, int ternary) {
  if (value.is_nan()) return Special(kPlusNan);
  if (ternary == 0) return Of(std::move(value));
  Interval result{value, {}, kFinite};
  result.hi = std::move(value);
  mpfr_nextabove(result.hi.get());
  return result;
}

bool Interval::Contains(const Big& value) const {
  if (value.is_nan()) return has(kNan);
  if (value.is_infinite()) return has(value.is_negative() ? kMinusInfinity : kPlusInfinity);
  return has(kFinite) && mpfr_cmp(lo.get(), value.get()) <= 0 && mpfr_cmp(value.get(), hi.get()) <= 0;
}

Big Interval::Middle() const {
  if (!has(kFinite)) return ValueOfMember(members & -members);
  if (is_point) return lo;
  if (lo.is_infinite()) return hi.is_infinite() ? Big() : hi;
  if (hi.is_infinite()) return lo;
  Big middle(std::max(mpfr_get_prec(lo.get()), mpfr_get_prec(hi.get())));
  mpfr_add(middle.get(), lo.get(), hi.get(), MPFR_RNDN);
  mpfr_div_2ui(middle.get(), middle.get(), 1, MPFR_RNDN);
  return middle;
}

Big Interval::Magnitude() const {
  if (!has(kFinite)) return {};
  const Big& end = mpfr_cmpabs(lo.get(), hi.get()) > 0 ? lo : hi;
  return end.is_negative() ? end.Negated() : end;
}

Interval Interval::FinitePart() const { return {lo, hi, static_cast<uint8_t>(members & kFinite), is_point}; }

void Interval::Include(const Interval& other) {
  if (other.has(kFinite)) {
    if (!has(kFinite) || Below(other.lo, lo)) lo = other.lo;
    if (!has(kFinite) || Below(hi, other.hi)) hi = other.hi;
    is_point = !lo.is_infinite() && !Below(lo, hi);
  }
  members |= other.members;
  marks |= other.marks;
  identity = 0;
}

Interval OverSignedPieces(BinaryMpfr function, const Interval& a, const Interval& b, int64_t bits) {
  if (a.is_single() && b.is_single()) return AtPoint(function, a.Middle(), b.Middle(), bits);
  Interval hull;
  const std::vector<Piece> seconds = PiecesOf(b);
  for (const Piece& first : PiecesOf(a)) {
    for (const Piece& second : seconds) {
      if (!first.degenerate && !second.degenerate) {
        IncludeCorners(hull, function, first.range, second.range, bits);
        continue;
      }
      for (const Big& x : InnerEnds(first)) {
        for (const Big& y : InnerEnds(second)) hull.Include(AtPoint(function, x, y, bits));
      }
    }
  }
  return hull;
}

Interval Add(const Interval& a, const Interval& b, int64_t bits) {
  Interval sum =
      a.has(Interval::kFinite) && b.has(Interval::kFinite) ? SumOfFiniteParts<false>(a, b, bits) : Interval();
  if (a.is_finite() && b.is_finite()) return sum;
  if (a.has(Interval::kNan) || b.has(Interval::kNan)) sum.members |= Interval::kPlusNan;
  for (const uint8_t infinity : {Interval::kMinusInfinity, Interval::kPlusInfinity}) {
    const uint8_t harmless = Interval::kFinite | infinity;
    if ((a.has(infinity) && b.has(harmless)) || (b.has(infinity) && a.has(harmless))) sum.members |= infinity;
    if (a.has(infinity) && b.has(Interval::kInfinities ^ infinity)) sum.members |= Interval::kPlusNan;
  }
  if (a.is_anything() || b.is_anything()) sum.members |= Interval::kNan;
  return sum;
}

Interval Subtract(const Interval& a, const Interval& b, int64_t bits) {
  return a.is_finite() && b.is_finite() ? SumOfFiniteParts<true>(a, b, bits) : Add(a, Negate(b), bits);
}

Interval Multiply(const Interval& a, const Interval& b, int64_t bits) {
  const bool needs_square = SameNumber(a, b) && (!a.is_bounded() || a.has_zero());
  return needs_square ? Square(a, bits) : ProductOrQuotient(mpfr_mul, a, b, bits);
}

Interval Divide(const Interval& a, const Interval& b, int64_t bits) {
  if (SameNumber(a, b) && a.is_finite() && !a.has_zero()) return Interval::Of(1.0);
  return ProductOrQuotient(mpfr_div, a, b, bits);
}

Interval Square(const Interval& x, int64_t bits) {
  const Interval size = Abs(x);
  Interval square =
      Interval::Special((size.members & Interval::kPlusInfinity) | (size.members & Interval::kPlusNan));
  if (!size.has(Interval::kFinite)) return square;
  square.Include(size.is_point ? AtPoint(mpfr_mul, size.lo, size.lo, bits)
                               : SignedProduct(mpfr_mul, size, size, false, bits));
  return square;
}

Interval Negate(const Interval& x) {
  Interval negated{x.hi.Negated(), x.lo.Negated(), 0,
                   x.is_point,     x.marks,        x.identity == 0 ? 0 : x.identity ^ 1};
  ForEachMember(x, [&](uint8_t member) { negated.members |= Interval::kPlusNan / member; });
  return negated;
}

Interval Abs(const Interval& x) {
  if (x.is_finite() && x.lo.is_negative() == x.hi.is_negative()) return x.lo.is_negative() ? Negate(x) : x;
  Interval size = Interval::Special((x.has(Interval::kNan) ? Interval::kPlusNan : 0) |
                                    (x.has(Interval::kInfinities) ? Interval::kPlusInfinity : 0));
  if (x.has(Interval::kFinite))
    size.Include(x.has_zero() ? Interval::Between(Big(), x.Magnitude()) : Abs(x.FinitePart()));
  return size;
}

Interval Maximum(const Interval& a, const Interval& b) {
  if (SameNumber(a, b) || (a.members & ~Interval::kNan) == 0) return a;
  if ((b.members & ~Interval::kNan) == 0) return b;
  if (!a.has(Interval::kNan) && !b.has(Interval::kNan)) {
    const unsigned orders = PossibleOrders(a, b, true);
    if ((orders & kLess) == 0) return a;
    if ((orders & kGreater) == 0) return b;
  }
  Interval larger = Interval::Special(((a.members | b.members) & (Interval::kNan | Interval::kPlusInfinity)) |
                                      (a.members & b.members & Interval::kMinusInfinity));
  if (a.has(Interval::kFinite) && b.has(Interval::kFinite)) {
    larger.Include(Interval::Between(Below(a.lo, b.lo) ? b.lo : a.lo, Below(a.hi, b.hi) ? b.hi : a.hi));
  }
  if (a.has(Interval::kMinusInfinity)) larger.Include(b.FinitePart());
  if (b.has(Interval::kMinusInfinity)) larger.Include(a.FinitePart());
  return larger;
}

Interval Minimum(const Interval& a, const Interval& b) { return Negate(Maximum(Negate(a), Negate(b))); }

unsigned PossibleOrders(const Interval& a, const Interval& b, bool total_order) {
  unsigned orders = 0;
  if (SameNumber(a, b)) {
    if (total_order || (a.members & ~Interval::kNan) != 0) orders |= kEqual;
    return orders | (!total_order && a.has(Interval::kNan) ? kUnordered : 0);
  }
  if (a.is_finite() && b.is_finite()) return FiniteOrders(a, b, total_order);
  ForEachMember(a, [&](uint8_t x) {
    ForEachMember(b, [&](uint8_t y) {
      if (!total_order && ((x | y) & Interval::kNan) != 0) {
        orders |= kUnordered;
      } else if (x != y) {
        orders |= x < y ? kLess : kGreater;
      } else {
        orders |= x == Interval::kFinite ? FiniteOrders(a, b, total_order) : kEqual;
      }
    });
  });
  return orders;
}

}  // namespace hloracle
