// x·log₂e = k + f, with f in [0, 1). The first three bytes of f pick factors from tables, and a series gives
// 2^t for the rest. All are held less one, as fractions of n limbs, and every step rounds down by under u =
// 2^−64n. The series is then short by under 4u. A factor makes a shortfall of d one of at most 2d + 3u, so
// three make it 53u. f is off by under 2u, which moves the result by under 3u. So the true value is within
// 64u.
#include "interpreter/numerics/table_exp.h"

#include <algorithm>
#include <array>
#include <vector>

namespace hloracle {
namespace {

constexpr int64_t kExpLimbs = 10;
constexpr int64_t kExpTableBits = 64 * (kExpLimbs + 2);
constexpr int kExpTables = 3;
constexpr mp_limb_t kExpSlack = 256;

using ExpFraction = std::array<mp_limb_t, kExpLimbs>;

// The limbs of floor((offset + x)·2^64n), for an offset that puts the sum in [2^63, 2^64).
class FixedPoint {
 public:
  static constexpr mp_limb_t kOffset = mp_limb_t{3} << 62;

  FixedPoint(mpfr_srcptr x, int64_t n) {
    mpfr_t sum;
    mpfr_custom_init_set(sum, MPFR_ZERO_KIND, 0, 64 * (n + 1), limbs.data());
    mpfr_add_ui(sum, x, kOffset, MPFR_RNDD);
  }

  std::array<mp_limb_t, kExpLimbs + 1> limbs{};
};

ExpFraction FractionOf(const Big& x) {
  ExpFraction fraction{};
  std::copy_n(FixedPoint(x.get(), kExpLimbs).limbs.begin(), kExpLimbs, fraction.begin());
  return fraction;
}

struct ExpTables {
  Big log2_e{kExpTableBits};
  std::array<std::array<ExpFraction, 256>, kExpTables> powers{};  // 2^(i/256^(table + 1)) − 1
  std::vector<ExpFraction> coefficients;                          // (ln 2)^j/j!, from j = 1

  ExpTables() {
    Big ln2(kExpTableBits);
    mpfr_const_log2(ln2.get(), MPFR_RNDD);
    mpfr_ui_div(log2_e.get(), 1, ln2.get(), MPFR_RNDN);
    Big value = ln2;
    for (int j = 2; std::ssize(coefficients) < TermsFor(kExpLimbs); ++j) {
      coefficients.push_back(FractionOf(value));
      mpfr_mul(value.get(), value.get(), ln2.get(), MPFR_RNDD);
      mpfr_div_ui(value.get(), value.get(), j, MPFR_RNDD);
    }
    for (int table = 0; table < kExpTables; ++table) {
      Big step(kExpTableBits);
      mpfr_exp2(step.get(), Big::Of(1.0 / (256 << 8 * table)).get(), MPFR_RNDD);
      mpfr_set_ui(value.get(), 1, MPFR_RNDD);
      for (ExpFraction& power : powers[table]) {
        power = FractionOf(value);
        mpfr_mul(value.get(), value.get(), step.get(), MPFR_RNDD);
      }
    }
  }

  // With t < 2^−24, the terms after these add up to less than u.
  static int64_t TermsFor(int64_t n) { return 64 * n / (int64_t{8} * kExpTables); }
};

}  // namespace

Interval TableExp(const Big& x, int64_t known, int64_t bits) {
  static const ExpTables tables;
  const int64_t n = (known + 9 + 63) / 64;
  const auto leading = [&](const ExpFraction& fraction) { return fraction.data() + kExpLimbs - n; };
  Big scaled(64 * (n + 1));
  mpfr_mul(scaled.get(), x.get(), tables.log2_e.get(), MPFR_RNDN);
  FixedPoint t(scaled.get(), n);
  const auto whole = static_cast<int64_t>(t.limbs[n] - FixedPoint::kOffset);
  const mp_limb_t top = t.limbs[n - 1];
  t.limbs[n - 1] &= ~mp_limb_t{0} >> 8 * kExpTables;

  std::array<mp_limb_t, kExpLimbs + 1> sum{};
  std::array<mp_limb_t, 2 * kExpLimbs> product{};
  for (int64_t j = ExpTables::TermsFor(n); j-- > 0;) {
    // The later steps shrink this one's error by 2^−24j, so its last limbs are left out.
    const int64_t skipped = std::max<int64_t>(0, 8 * kExpTables * j - 8) / 64;
    mpn_add_n(sum.data(), &product[n + skipped], leading(tables.coefficients[j]) + skipped, n - skipped);
    mpn_mul_n(&product[2 * skipped], sum.data(), &t.limbs[skipped], n - skipped);
  }
  std::copy_n(&product[n], n, sum.begin());
  for (int table = 0; table < kExpTables; ++table) {  // (1 + a)(1 + b) − 1 = a + b + ab
    const mp_limb_t* factor = leading(tables.powers[table][top >> (56 - 8 * table) & 255]);
    mpn_mul_n(product.data(), sum.data(), factor, n);
    mpn_add_n(sum.data(), sum.data(), factor, n);
    mpn_add_n(sum.data(), sum.data(), &product[n], n);
  }
  sum[n] = 1;

  Interval result{Big(bits), Big(bits), Interval::kFinite};
  mpz_t view;
  mpn_sub_1(sum.data(), sum.data(), n + 1, kExpSlack);
  mpfr_set_z_2exp(result.lo.get(), mpz_roinit_n(view, sum.data(), n + 1), whole - 64 * n, MPFR_RNDD);
  mpn_add_1(sum.data(), sum.data(), n + 1, 2 * kExpSlack);
  mpfr_set_z_2exp(result.hi.get(), mpz_roinit_n(view, sum.data(), n + 1), whole - 64 * n, MPFR_RNDU);
  return result;
}

}  // namespace hloracle
