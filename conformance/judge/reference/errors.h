// How far outputs are from the reference.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "interpreter/hlo/blocks.h"
#include "interpreter/oracle/oracle.h"
#include "reports/result.h"

namespace hloracle {

// One output as it should be.
class ExactOutput {
 public:
  // `wide` has the unrounded values to the precision of f64 or less. An estimate in f64 has nothing else.
  ExactOutput(const OracleResult& result, size_t output, const Literal& wide, Type type)
      : type_(type),
        values_(result.outputs.empty() ? wide : result.outputs[output]),
        unrounded_(result.unrounded[output]),
        uncertified_(result.uncertified[output]),
        wide_(wide) {}
  ExactOutput(const Literal& wide, Type type) : ExactOutput(kNoResult, 0, wide, type) {}

  bool Is(const ExactOutput& other) const { return &wide_ == &other.wide_; }
  Type type() const { return type_; }
  const Dims& dims() const { return values_.dims(); }
  int64_t size() const { return values_.size(); }
  Literal Rounded() const { return ConvertFloats(values_, type_); }
  // Of floats.
  double RoundedAt(int64_t part) const { return RoundTo(FormatOf(type_), values_.real(part)); }

  bool is_certified() const { return uncertified_.empty(); }
  bool is_certified(int64_t element) const {
    const int width = PartCount(type_);
    return uncertified_.empty() ||
           (!uncertified_[element * width] && !uncertified_[element * width + width - 1]);
  }
  // The value of a part before it is rounded to the output's type.
  long double Unrounded(int64_t part) const {
    return unrounded_.empty() ? wide_.real(part) : unrounded_[part];
  }
  void LoadUnrounded(int64_t first, int64_t count, double* parts) const {
    LoadBlock(wide_, first, count, parts);
  }
  long double Modulus(int64_t element) const;
  // The ULP at the exact value; 1 for integers.
  long double Spacing(int64_t element) const;
  // |value − exact|. A NaN or infinity gives 0 if it matches the rounded exact value, and infinity if not.
  long double Distance(const Literal& values, int64_t element) const;
  std::string ElementText(int64_t element) const;

  // These two take at most kBlockLength elements. The first gives Distance with the sign of the difference,
  // and the second Modulus, which is infinite unless the rounded value is finite.
  void Errors(const Literal& values, int64_t first, int64_t count, double* errors) const;
  void Sizes(int64_t first, int64_t count, double* sizes) const;

 private:
  static inline const OracleResult kNoResult{{}, {{}}, {{}}};

  Type type_;
  const Literal& values_;
  const std::vector<long double>& unrounded_;
  const std::vector<bool>& uncertified_;  // may be empty
  const Literal& wide_;
};

// Calls add(first, count, sizes, total) for each block, as TotalOfBlocks does.
template <typename Total = Totals<0>, typename Add>
Total TotalBySizes(const ExactOutput& exact, const Add& add) {
  return TotalOfBlocks<Total>(exact.size(), [&](int64_t first, int64_t count, Total& total) {
    DoubleBlock sizes;
    exact.Sizes(first, count, sizes.data());
    add(first, count, static_cast<const double*>(sizes.data()), total);
  });
}

// A mask's fill, whether chosen or added, is no measure of an output's size. It is a large value that several
// elements share, far above all the rest. Elements of this size and more are such; infinite if there are
// none.
double LeastSizeOfFill(const ExactOutput& exact);

struct RankedElement {
  int64_t element;
  long double ulp;
};

// Of one output. The ULP figures leave out elements that should be zero and are not: no ULP says how far
// they are. The squares leave out a mask's fill.
struct ErrorFigures {
  static constexpr size_t kWorstKept = 5;

  int64_t count = 0;  // of the elements in the ULP figures
  int64_t nonfinite_mismatches = 0;
  long double max_ulp = 0;
  long double total_ulp = 0;
  std::array<int64_t, kUlpBinEnds.size() + 1> histogram{};
  long double error_squares = 0;
  long double exact_squares = 0;
  std::vector<RankedElement> worst;  // the largest errors first, those of integers too

  void operator+=(const ErrorFigures& more);
  // At most 64, which stands for no error. Nothing if there is only error, or no float.
  std::optional<double> correct_bits() const;
};

// Over the certified elements, without those for which `skipped` is true. It may be empty.
ErrorFigures MeasureErrors(const ExactOutput& exact, const Literal& values,
                           const std::vector<bool>& skipped = {});

inline std::optional<double> CorrectBits(const ExactOutput& exact, const Literal& values) {
  return MeasureErrors(exact, values).correct_bits();
}

}  // namespace hloracle
