// All that a contract allows each output element to be, proven from the program and its inputs alone.
#pragma once

#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "conformance/judge/contract/contract.h"
#include "interpreter/support/limits.h"

namespace hloracle {

// What is proven of one part of an output element. None of it depends on an answer.
struct AllowedSet {
  // The least and greatest finite answer; low > high if there is none.
  long double low = HUGE_VALL;
  long double high = -HUGE_VALL;
  bool has_nonfinite = false;
  bool is_anything = false;
  // It depends on a choice that HLO leaves to the implementation, of which samples say nothing.
  bool is_open = false;
  // It depends on a step that samples may all take alike where a backend need not: see kMarkMayEludeSamples.
  bool may_elude_samples = false;
  bool may_be_flushed = false;  // a subnormal may have been flushed on the way
  // If it must be one of a few answers: how wide the widest of them is.
  long double choice_width = HUGE_VALL;
  bool eludes_samples = false;  // whatever the samples have met
};

enum class Breach : uint8_t {
  kNone,
  kOutsideRange,
  kResidual,    // of a solve or a factorisation
  kNotAChoice,  // within the range, but none of the answers that HLO leaves open
};

class Bound {
 public:
  virtual ~Bound() = default;
  virtual AllowedSet At(size_t output, int64_t part) const = 0;
  // For each output, an entry for each element.
  virtual std::vector<std::vector<Breach>> Test(const std::vector<Literal>& outputs) const = 0;
  // "[1.5, 1.75] or nan"
  virtual std::string AllowedText(size_t output, int64_t element) const = 0;
};

// The module has its calls inlined and its level set, and `rewritten` is WithRewrites of it. The contract
// must outlive this.
class ProvenBound final : public Bound {
 public:
  ProvenBound(const Module& module, const Module& rewritten, const std::vector<Literal>& arguments,
              const Contract& contract, const Limits& limits);
  ~ProvenBound() override;

  AllowedSet At(size_t output, int64_t part) const override;
  std::vector<std::vector<Breach>> Test(const std::vector<Literal>& outputs) const override;
  std::string AllowedText(size_t output, int64_t element) const override;

 private:
  struct Ranges;
  std::unique_ptr<Ranges> ranges_;
};

}  // namespace hloracle
