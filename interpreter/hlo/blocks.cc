#include "interpreter/hlo/blocks.h"

namespace hloracle {
namespace {

// The encodings of a format of up to 16 bits, without a branch. Its NaN and its overflows are left to the
// definition.
class NarrowCodec {
 public:
  explicit NarrowCodec(const FloatFormat& format)
      : grid_(format),
        shift_(kF64Format.precision - format.precision),
        sign_(uint64_t{1} << (format.bits() - 1)),
        largest_(Encode(format, format.max())),
        least_normal_(format.min_normal()),
        bias_(std::bit_cast<uint64_t>(least_normal_) - (uint64_t{1} << 52)),
        max_(format.max()) {}

  static const NarrowCodec* Of(Type type) {
    static const auto codecs = [] {
      std::vector<std::optional<NarrowCodec>> all(static_cast<size_t>(Type::kTuple));
      for (size_t t = 0; t < all.size(); ++t) {
        const auto each = static_cast<Type>(t);
        const bool is_plain = IsFloat(each) && BitWidth(each) <= 16 && FormatOf(each).has_sign() &&
                              FormatOf(each).specials != Specials::kUnsignedZero;
        if (is_plain) all[t].emplace(FormatOf(each));
      }
      return all;
    }();
    const auto& codec = codecs[static_cast<size_t>(type)];
    return codec ? &*codec : nullptr;
  }

  // These two return whether every value was a finite one.
  template <typename Word>
  bool Load(const Word* words, int64_t count, double* values) const {
    uint64_t most = 0;
    for (int64_t i = 0; i < count; ++i) {
      const uint64_t size = words[i] & (sign_ - 1);
      const auto normal = std::bit_cast<double>((size << shift_) + bias_);
      const double value = normal < least_normal_ ? 2 * normal - least_normal_ : normal;
      values[i] = size == words[i] ? value : -value;
      most |= (largest_ - size) >> 63;
    }
    return most == 0;
  }

  template <typename Word>
  bool Store(const double* values, int64_t count, Word* __restrict words) const {
    int64_t finite = 0;
    for (int64_t i = 0; i < count; ++i) {
      const double size = std::abs(grid_.Nearest(values[i]));
      const double normal = size < least_normal_ ? (size + least_normal_) / 2 : size;
      words[i] = (std::bit_cast<uint64_t>(normal) - bias_) >> shift_ |
                 (std::bit_cast<int64_t>(values[i]) < 0 ? sign_ : 0);
      finite += size <= max_ ? 1 : 0;
    }
    return finite == count;
  }

 private:
  FloatGrid grid_;
  uint64_t shift_;
  uint64_t sign_;
  uint64_t largest_;
  double least_normal_;
  uint64_t bias_;
  double max_;
};

const FloatGrid& Bf16Grid() {
  static const FloatGrid grid(kBf16Format);
  return grid;
}

template <typename Word>
bool LoadNarrow(const NarrowCodec codec, const Word* words, int64_t count, double* values) {
  return Vectorised([=] { return NarrowCodec(codec).Load(words, count, values); });
}

template <typename Word>
bool StoreNarrow(const NarrowCodec codec, const double* values, int64_t count, Word* words) {
  return Vectorised([=] { return NarrowCodec(codec).Store(values, count, words); });
}

template <typename From, typename To, typename Convert>
void ConvertEach(const From* from, int64_t count, To* to, Convert convert) {
  Vectorised([=] { std::transform(from, from + count, to, convert); });
}

}  // namespace

void LoadBlock(const Literal& literal, int64_t first, int64_t count, double* values) {
  const Type type = RealType(literal.type());
  const auto load = [&]<typename Word>(Word, auto convert) {
    ConvertEach(literal.data<Word>().data() + first, count, values, convert);
  };
  if (type == Type::kF32) return load(float{}, std::identity());
  if (type == Type::kF64) return load(double{}, std::identity());
  if (type == Type::kS32) return load(int32_t{}, std::identity());
  if (type == Type::kS8) return load(int8_t{}, std::identity());
  if (type == Type::kPred || type == Type::kU8) return load(uint8_t{}, std::identity());
  if (type == Type::kBF16)
    return load(uint16_t{}, [](uint32_t bits) { return std::bit_cast<float>(bits << 16); });
  const NarrowCodec* const codec = NarrowCodec::Of(type);
  const bool is_done =
      codec != nullptr &&
      (type == Type::kF16 ? LoadNarrow(*codec, literal.data<uint16_t>().data() + first, count, values)
                          : LoadNarrow(*codec, literal.data<uint8_t>().data() + first, count, values));
  for (int64_t i = 0; i < count && !is_done; ++i) values[i] = literal.real(first + i);
}

void StoreBlock(const double* values, int64_t first, int64_t count, Literal& literal) {
  const Type type = RealType(literal.type());
  const auto store = [&]<typename Word>(Word, auto convert) {
    ConvertEach(values, count, literal.mutable_data<Word>().data() + first, convert);
  };
  if (type == Type::kF32) return store(float{}, std::identity());
  if (type == Type::kF64) return store(double{}, std::identity());
  if (type == Type::kPred) return store(uint8_t{}, [](double value) { return value != 0 ? 1 : 0; });
  const auto saturating = [&]<typename Word>(Word) {
    store(Word{}, [](double value) {
      using Range = std::numeric_limits<Word>;
      return static_cast<int32_t>(std::isnan(value) ? 0
                                                    : std::clamp<double>(value, Range::min(), Range::max()));
    });
  };
  if (type == Type::kS8) return saturating(int8_t{});
  if (type == Type::kU8) return saturating(uint8_t{});
  if (type == Type::kS32) return saturating(int32_t{});
  if (type == Type::kBF16) {
    return store(uint16_t{}, [grid = Bf16Grid()](double value) {
      return std::bit_cast<uint32_t>(static_cast<float>(grid.Nearest(value))) >> 16;
    });
  }
  const NarrowCodec* const codec = NarrowCodec::Of(type);
  const bool is_done =
      codec != nullptr &&
      (type == Type::kF16
           ? StoreNarrow(*codec, values, count, literal.mutable_data<uint16_t>().data() + first)
           : StoreNarrow(*codec, values, count, literal.mutable_data<uint8_t>().data() + first));
  for (int64_t i = 0; i < count && !is_done; ++i) literal.set_real(first + i, values[i]);
}

void RoundBlock(Type type, int64_t count, double* values) {
  const auto round = [&](auto nearest) { ConvertEach(values, count, values, nearest); };
  type = RealType(type);
  if (type == Type::kF64) return;
  if (type == Type::kF32) return round([](double value) { return static_cast<float>(value); });
  if (type == Type::kBF16)
    return round([grid = Bf16Grid()](double value) { return static_cast<float>(grid.Nearest(value)); });
  const FloatFormat& format = FormatOf(type);
  const auto overflows = [max = format.max()](double value) { return !(std::abs(value) <= max); };
  if (NarrowCodec::Of(type) != nullptr && CountWhere(values, count, overflows) == 0)
    return round([grid = FloatGrid(format)](double value) { return grid.Nearest(value); });
  for (double& value : std::span(values, count)) value = RoundTo(format, value);
}

long double SumOfSquares(std::span<const double> values) {
  const double quick = SumOfLanes(std::ssize(values), [values](int64_t i) { return values[i] * values[i]; });
  if (quick > 0x1p-900 && quick < HUGE_VAL) return quick;
  if (LargestSize(values.data(), std::ssize(values)) == 0) return 0;
  long double sum = 0;
  for (const long double value : values) sum += value * value;
  return sum;
}

double LargestSize(const double* values, int64_t count) {
  return std::bit_cast<double>(Vectorised([=] {
    int64_t most = 0;
    for (int64_t i = 0; i < count; ++i) most = std::max(most, std::bit_cast<int64_t>(values[i]) & INT64_MAX);
    return most;
  }));
}

Literal ConvertFloats(const Literal& literal, Type type) {
  if (literal.type() == type) return literal;
  Literal converted = Literal::Uninitialized(type, literal.dims());
  ForEachBlock(literal.part_count(), [&](int64_t first, int64_t count) {
    DoubleBlock values;
    LoadBlock(literal, first, count, values.data());
    StoreBlock(values.data(), first, count, converted);
  });
  return converted;
}

}  // namespace hloracle
