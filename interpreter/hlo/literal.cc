#include "interpreter/hlo/literal.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "interpreter/support/buffers.h"
#include "interpreter/support/error.h"

namespace hloracle {
namespace {

static_assert(std::endian::native == std::endian::little);

// Calls action with a value of a type that is `bytes` wide.
template <typename Action>
auto WithWidth(int bytes, Action action) {
  if (bytes == 1) return action(uint8_t{});
  if (bytes == 2) return action(uint16_t{});
  return bytes == 4 ? action(uint32_t{}) : action(uint64_t{});
}

template <typename Action>
void WithElementWidth(Type type, Action action) {
  if (type == Type::kC128) return action(std::array<uint64_t, 2>{});
  WithWidth(ByteWidth(type), action);
}

uint64_t SaturateToInteger(Type type, double value) {
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(MinInteger(type))) return MinInteger(type);
  if (value >= static_cast<double>(MaxInteger(type))) return MaxInteger(type);
  return value < 0 ? static_cast<int64_t>(value) : static_cast<uint64_t>(value);
}

std::string FloatToString(const FloatFormat& format, uint64_t bits) {
  const double value = Decode(format, bits);
  if (std::isnan(value) && bits != Encode(format, value)) {
    return fmt::format("{}({:#x})", value, bits & ((uint64_t{1} << (format.precision - 1)) - 1));
  }
  if (format == kF64Format || !std::isfinite(value)) return fmt::format("{}", value);
  // Readers go through double, so the shortest f32 text is only used if it survives that.
  const std::string text = fmt::format("{}", static_cast<float>(value));
  return Encode(format, std::strtod(text.c_str(), nullptr)) == bits ? text : fmt::format("{}", value);
}

void AppendBlock(std::string& text, const Literal& literal, size_t dim, int64_t& next) {
  if (dim == literal.dims().size()) {
    text += literal.ElementToString(next++);
    return;
  }
  text += '{';
  for (int64_t i = 0; i < literal.dims()[dim]; ++i) {
    if (i > 0) text += ", ";
    AppendBlock(text, literal, dim + 1, next);
  }
  text += '}';
}

}  // namespace

Literal::Literal(Type type, Dims dims, std::shared_ptr<char> storage)
    : type_(type),
      dims_(std::move(dims)),
      size_(Product(dims_)),
      part_bytes_(ByteWidth(RealType(type))),
      byte_count_(size_ * ByteWidth(type)),
      storage_(std::move(storage)) {}

Literal::Literal(Type type, Dims dims) : Literal(type, std::move(dims), nullptr) {
  storage_ = AllocateBytes(byte_count_, true);
}

Literal Literal::Uninitialized(Type type, Dims dims) {
  Literal literal(type, std::move(dims), nullptr);
  literal.storage_ = AllocateBytes(literal.byte_count_, false);
  return literal;
}

Literal Literal::Borrow(Type type, Dims dims, std::string_view bytes, std::shared_ptr<const void> owner) {
  Literal literal(type, std::move(dims),
                  {std::const_pointer_cast<void>(std::move(owner)), const_cast<char*>(bytes.data())});
  Require(bytes.size() == literal.byte_count_, "{} bytes for {}", bytes.size(),
          literal.shape().ToStringWithoutLayout());
  if (bytes.empty()) return {type, literal.dims_};
  literal.borrowed_ = true;
  if (std::bit_cast<uintptr_t>(bytes.data()) % literal.part_bytes_ != 0) literal.Own();
  for (int64_t i = 0; BitWidth(type) < 8 && i < literal.size_; ++i) {
    const uint64_t bits = literal.bits(i);
    if (bits >> BitWidth(type) == 0) continue;
    literal.set_bits(i, bits);
    Require(IsInteger(type) && literal.integer(i) == static_cast<int8_t>(bits),
            "element {} is the byte {:#04x}, which is no value of {}", i, bits, Name(type));
  }
  return literal;
}

Literal Literal::Of(Type type, Dims dims, const std::vector<double>& parts) {
  Literal literal(type, std::move(dims));
  Require(std::ssize(parts) == literal.part_count(), "{} values for {}", parts.size(),
          literal.shape().ToStringWithoutLayout());
  for (int64_t i = 0; i < literal.part_count(); ++i) literal.set_real(i, parts[i]);
  return literal;
}

Literal Literal::Scalar(Type type, double value) {
  Literal literal(type, {});
  literal.set_real(0, value);
  return literal;
}

char* Literal::Own() {
  if (borrowed_ || storage_.use_count() > 1) {
    std::shared_ptr<char> copy = AllocateBytes(byte_count_, false);
    std::memcpy(copy.get(), storage_.get(), byte_count_);
    storage_ = std::move(copy);
    borrowed_ = false;
  }
  return storage_.get();
}

uint64_t Literal::bits(int64_t part) const {
  return WithWidth(part_bytes_, [&](auto word) -> uint64_t {
    std::memcpy(&word, storage_.get() + part * sizeof word, sizeof word);
    return word;
  });
}

void Literal::set_bits(int64_t part, uint64_t value) {
  if (part_bytes_ == 1) value &= (1U << BitWidth(type_)) - 1;
  WithWidth(part_bytes_, [&](auto word) { std::memcpy(Own() + part * sizeof word, &value, sizeof word); });
}

int64_t Literal::integer(int64_t index) const {
  const int unused = IsSigned(type_) ? 64 - BitWidth(type_) : 0;
  return static_cast<int64_t>(bits(index) << unused) >> unused;
}

double Literal::real(int64_t part) const {
  if (RealType(type_) == Type::kF32) return data<float>()[part];
  if (RealType(type_) == Type::kF64) return data<double>()[part];
  if (IsFloat(type_)) return Decode(FormatOf(type_), bits(part));
  return IsSigned(type_) ? static_cast<double>(integer(part)) : static_cast<double>(bits(part));
}

void Literal::set_real(int64_t part, double value) {
  if (RealType(type_) == Type::kF64 && !std::isnan(value))
    return set_bits(part, std::bit_cast<uint64_t>(value));
  if (RealType(type_) == Type::kF32 && std::abs(value) >= 0x1p-126)
    return set_bits(part, std::bit_cast<uint32_t>(static_cast<float>(value)));
  if (IsInexact(type_)) return set_bits(part, Encode(FormatOf(type_), value));
  set_bits(part, type_ == Type::kPred ? static_cast<uint64_t>(value != 0) : SaturateToInteger(type_, value));
}

std::complex<double> Literal::complex(int64_t index) const {
  if (!IsComplex(type_)) return real(index);
  return {real(2 * index), real(2 * index + 1)};
}

void Literal::set_complex(int64_t index, std::complex<double> value) {
  set_real(index * PartCount(type_), value.real());
  if (IsComplex(type_)) set_real(2 * index + 1, value.imag());
}

std::vector<double> Literal::ToDoubles() const {
  if (RealType(type_) == Type::kF32) return {data<float>().begin(), data<float>().end()};
  std::vector<double> values(part_count());
  for (int64_t i = 0; i < part_count(); ++i) values[i] = real(i);
  return values;
}

Literal Literal::Reshaped(Dims dims) const {
  Require(Product(dims) == size_, "cannot reshape {} elements to {}", size_, Product(dims));
  Literal reshaped = *this;
  reshaped.dims_ = std::move(dims);
  return reshaped;
}

Literal Literal::Reinterpreted(Type type) const {
  Literal view(type, {static_cast<int64_t>(byte_count_) / ByteWidth(type)}, storage_);
  view.borrowed_ = borrowed_;
  return view;
}

Literal Literal::Take(std::span<const int64_t> positions) const {
  Literal taken = Uninitialized(type_, {std::ssize(positions)});
  WithElementWidth(type_, [&]<typename Word>(Word) {
    const std::span<const Word> from = data<Word>();
    const std::span<Word> to = taken.mutable_data<Word>();
    for (size_t i = 0; i < positions.size(); ++i) to[i] = from[positions[i]];
  });
  return taken;
}

void Literal::Put(std::span<const int64_t> positions, const Literal& values) {
  WithElementWidth(type_, [&]<typename Word>(Word) {
    const std::span<Word> to = mutable_data<Word>();
    const std::span<const Word> from = values.data<Word>();
    for (size_t i = 0; i < positions.size(); ++i) to[positions[i]] = from[i];
  });
}

Literal Literal::TakeStrided(const Strided& from) const {
  if (from.IsAllOf(size_)) return Reshaped({size_});
  Literal taken = Uninitialized(type_, {from.count()});
  taken.PutStrided(Strided::Dense(from.sizes), *this, from);
  return taken;
}

void Literal::PutStrided(const Strided& to, const Literal& source, const Strided& from) {
  CopyStrided(ByteWidth(type_), Own(), to, source.storage_.get(), from);
}

std::string Literal::ElementToString(int64_t index) const {
  if (type_ == Type::kPred) return bits(index) != 0 ? "true" : "false";
  if (IsSigned(type_)) return std::to_string(integer(index));
  if (IsUnsigned(type_)) return std::to_string(bits(index));
  const FloatFormat& format = FormatOf(type_);
  if (IsFloat(type_)) return FloatToString(format, bits(index));
  return fmt::format("({}, {})", FloatToString(format, bits(2 * index)),
                     FloatToString(format, bits(2 * index + 1)));
}

std::string Literal::ToString() const {
  if (size_ == 0 && Extent(dims_) > 0x1p20) return "{}";  // and not millions of empty rows
  std::string text;
  int64_t next = 0;
  AppendBlock(text, *this, 0, next);
  return text;
}

bool Literal::operator==(const Literal& other) const {
  return type_ == other.type_ && dims_ == other.dims_ && bytes() == other.bytes();
}

}  // namespace hloracle
