// A flat array that may be computed a block at a time as it is read. So a chain of elementwise ops stays in
// cache, and a broadcast takes no memory.
#pragma once

#include <functional>
#include <optional>

#include "interpreter/hlo/blocks.h"

namespace hloracle {

class Stream {
 public:
  // Gives up to kBlockLength parts from `first` on, not yet rounded to the type. Several threads call it.
  using Fill = std::function<void(int64_t first, int64_t count, double* values)>;

  explicit Stream(Literal stored) : type_(stored.type()), size_(stored.size()), stored_(std::move(stored)) {}
  // `sources` are those that `fill` reads. It is computed at once if it is short, or would hold on to too
  // many.
  Stream(Type type, int64_t size, Fill fill, std::span<const Stream> sources);
  // Literal::TakeStrided.
  Stream(const Literal& source, const Strided& from);

  Type type() const { return type_; }
  int64_t size() const { return size_; }
  bool is_stored() const { return stored_.has_value(); }
  // Whether a second reading would repeat arithmetic.
  bool computes() const { return steps_ > 0; }

  // LoadBlock.
  void Read(int64_t first, int64_t count, double* values) const;
  // ConvertFloats.
  Stream As(Type type) const;
  // Computes it whole, once. One thread may call this.
  Literal& Stored() const;

 private:
  struct Broadcast {
    Literal source;
    Strided from;
  };
  void ReadBroadcast(int64_t first, int64_t count, double* values) const;

  Type type_;
  int64_t size_;
  // It has one of these three.
  mutable std::optional<Literal> stored_;
  mutable std::shared_ptr<const Fill> fill_;
  mutable std::shared_ptr<const Broadcast> broadcast_;
  mutable int steps_ = 0;
  mutable int arrays_ = 1;  // as long as this one, which it keeps in memory
};

}  // namespace hloracle
