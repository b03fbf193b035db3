// The memory of large arrays. The system clears each fresh page, which costs more than most passes over it.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace hloracle {

std::shared_ptr<char> AllocateBytes(size_t count, bool zeroed);

// The same memory for a vector.
void* TakeBytes(size_t count);
void GiveBackBytes(void* bytes, size_t count);

template <typename T>
struct BufferAllocator {
  using value_type = T;
  BufferAllocator() = default;
  template <typename Other>
  explicit BufferAllocator(const BufferAllocator<Other>& /*other*/) {}
  T* allocate(size_t count) { return static_cast<T*>(TakeBytes(count * sizeof(T))); }
  void deallocate(T* values, size_t count) { GiveBackBytes(values, count * sizeof(T)); }
  bool operator==(const BufferAllocator&) const = default;
};

template <typename T>
using BufferVector = std::vector<T, BufferAllocator<T>>;

// For the end of a phase that has needed more memory than the next will.
void FreeSpareBuffers();

// While one of these lives, large buffers are used again. Those that wait raise the peak of memory by under
// 0.1 GB.
class BufferReuse {
 public:
  BufferReuse();
  BufferReuse(const BufferReuse&) = delete;
  BufferReuse& operator=(const BufferReuse&) = delete;
  ~BufferReuse();
};

}  // namespace hloracle
