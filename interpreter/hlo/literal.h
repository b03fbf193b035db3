// An array of values, packed in row-major order. Copies share their bytes until one is written to.
#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "interpreter/hlo/positions.h"
#include "interpreter/hlo/shape.h"

namespace hloracle {

// Storage is counted in parts: a complex element is two, the real one first; any other element is one.
// A type narrower than a byte sits in the low bits of its own byte.
class Literal {
 public:
  Literal() : Literal(Type::kPred, {0}) {}
  // All bits zero.
  Literal(Type type, Dims dims);
  // For a caller that goes on to write every element.
  static Literal Uninitialized(Type type, Dims dims);
  // Reads row-major elements where they are, and copies them before any write. The bytes must stay as they
  // are while a copy of the literal lives; `owner` is held for that long. Bytes that are not aligned for the
  // type, or that extend a narrow integer's sign, are copied at once. Throws InputError if their number is
  // wrong, or one is no value of the type.
  static Literal Borrow(Type type, Dims dims, std::string_view bytes, std::shared_ptr<const void> owner = {});
  // One value per part, converted as by set_real.
  static Literal Of(Type type, Dims dims, const std::vector<double>& parts);
  static Literal Scalar(Type type, double value);

  Type type() const { return type_; }
  const Dims& dims() const { return dims_; }
  Shape shape() const { return {type_, dims_}; }
  int64_t size() const { return size_; }
  int64_t part_count() const { return size_ * PartCount(type_); }

  std::string_view bytes() const { return {storage_.get(), byte_count_}; }
  // The storage as an array of T, which must be as wide as an element or a part, or be a byte.
  template <typename T>
  std::span<const T> data() const {
    return {reinterpret_cast<const T*>(storage_.get()), byte_count_ / sizeof(T)};
  }
  // Call this once before writing from several threads, since it may copy.
  template <typename T>
  std::span<T> mutable_data() {
    return {reinterpret_cast<T*>(Own()), byte_count_ / sizeof(T)};
  }

  uint64_t bits(int64_t part) const;
  // Bits beyond the width of the type are dropped, so integers wrap.
  void set_bits(int64_t part, uint64_t value);
  // For integers and pred. A u64 above the range of int64_t comes back negative.
  int64_t integer(int64_t index) const;
  void set_integer(int64_t index, int64_t value) { set_bits(index, static_cast<uint64_t>(value)); }
  // Exact for floats and for integers up to 2^53.
  double real(int64_t part) const;
  // Floats round to nearest even; integers truncate and saturate, with 0 for NaN; pred is value != 0.
  void set_real(int64_t part, double value);
  // A real element has an imaginary part of 0, and ignores the one it is given.
  std::complex<double> complex(int64_t index) const;
  void set_complex(int64_t index, std::complex<double> value);
  // real() of every part.
  std::vector<double> ToDoubles() const;

  Literal Reshaped(Dims dims) const;
  // The same bytes as a flat array of another type.
  Literal Reinterpreted(Type type) const;
  // A flat array of the elements at these positions.
  Literal Take(std::span<const int64_t> positions) const;
  // Element i of `values` replaces the one at positions[i].
  void Put(std::span<const int64_t> positions, const Literal& values);
  // The same without lists. `to` and `from` have the same sizes.
  Literal TakeStrided(const Strided& from) const;
  void PutStrided(const Strided& to, const Literal& source, const Strided& from);

  // As HLO text writes them; both read back to the same bits.
  std::string ElementToString(int64_t index) const;
  std::string ToString() const;

  // The same type, dimensions and bits.
  bool operator==(const Literal& other) const;

 private:
  Literal(Type type, Dims dims, std::shared_ptr<char> storage);
  char* Own();

  Type type_;
  Dims dims_;
  int64_t size_;
  int part_bytes_;
  bool borrowed_ = false;
  size_t byte_count_;
  std::shared_ptr<char> storage_;
};

}  // namespace hloracle
