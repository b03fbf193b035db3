#include "interpreter/hlo/stream.h"

namespace hloracle {
namespace {

// A shorter array stays in cache anyway.
constexpr int64_t kShortestStream = 1 << 13;
constexpr int kMostFusedSteps = 24;
constexpr int kMostArraysHeld = 3;
constexpr int64_t kShortestBroadcastRun = 16;

Strided WithDimsMerged(const Strided& from) {
  Strided merged{{1}, {0}, from.start};
  for (size_t dim = 0; dim < from.sizes.size(); ++dim) {
    if (from.sizes[dim] == 1) continue;
    if (merged.strides.back() != from.sizes[dim] * from.strides[dim]) {
      merged.sizes.push_back(1);
      merged.strides.push_back(0);
    }
    merged.sizes.back() *= from.sizes[dim];
    merged.strides.back() = from.strides[dim];
  }
  return merged;
}

}  // namespace

Stream::Stream(Type type, int64_t size, Fill fill, std::span<const Stream> sources)
    : type_(type), size_(size), fill_(std::make_shared<Fill>(std::move(fill))), steps_(1), arrays_(0) {
  for (const Stream& source : sources) {
    steps_ += source.steps_;
    arrays_ += source.arrays_;
  }
  if (size < kShortestStream || !IsInexact(type) || steps_ > kMostFusedSteps || arrays_ > kMostArraysHeld)
    Stored();
}

Stream::Stream(const Literal& source, const Strided& from) : type_(source.type()), size_(from.count()) {
  if (size_ >= kShortestStream && size_ >= 2 * source.size() && IsFloat(type_)) {
    Strided runs = WithDimsMerged(from);
    if (runs.sizes.back() >= kShortestBroadcastRun &&
        (runs.strides.back() == 0 || runs.strides.back() == 1)) {
      broadcast_ = std::make_shared<Broadcast>(Broadcast{source, std::move(runs)});
      arrays_ = 0;
      return;
    }
  }
  stored_ = source.TakeStrided(from);
}

void Stream::ReadBroadcast(int64_t first, int64_t count, double* values) const {
  const Strided& from = broadcast_->from;
  for (int64_t done = 0, run = 0; done < count; done += run) {
    run = std::min(count - done, from.sizes.back() - (first + done) % from.sizes.back());
    const bool repeats = from.strides.back() == 0;
    LoadBlock(broadcast_->source, from.At(first + done), repeats ? 1 : run, values + done);
    if (repeats) Vectorised([=] { std::fill_n(values + done, run, double{values[done]}); });
  }
}

void Stream::Read(int64_t first, int64_t count, double* values) const {
  if (stored_) return LoadBlock(*stored_, first, count, values);
  if (broadcast_) return ReadBroadcast(first, count, values);
  for (int64_t done = 0; done < count; done += kBlockLength) {
    (*fill_)(first + done, std::min(kBlockLength, count - done), values + done);
    RoundBlock(type_, std::min(kBlockLength, count - done), values + done);
  }
}

Stream Stream::As(Type type) const {
  if (type == type_) return *this;
  return {
      type, size_,
      [source = *this](int64_t first, int64_t count, double* values) { source.Read(first, count, values); },
      std::span(this, 1)};
}

Literal& Stream::Stored() const {
  if (stored_) return *stored_;
  Literal whole =
      broadcast_ ? broadcast_->source.TakeStrided(broadcast_->from) : Literal::Uninitialized(type_, {size_});
  ForEachBlock(fill_ ? whole.part_count() : 0, [&](int64_t first, int64_t count) {
    DoubleBlock values;
    (*fill_)(first, count, values.data());
    StoreBlock(values.data(), first, count, whole);
  });
  fill_.reset();
  broadcast_.reset();
  steps_ = 0;
  arrays_ = 1;
  return stored_.emplace(std::move(whole));
}

}  // namespace hloracle
