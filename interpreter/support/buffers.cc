#include "interpreter/support/buffers.h"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <list>
#include <mutex>

namespace hloracle {
namespace {

constexpr size_t kLargeBuffer = size_t{128} << 10;
constexpr size_t kHugePage = size_t{2} << 20;
// The phases of a layer take turns with buffers of different sizes.
constexpr size_t kMostBeyondPeak = size_t{96} << 20;
constexpr size_t kMostSpareBuffers = 256;

struct Buffer {
  std::unique_ptr<char, decltype(&std::free)> bytes;
  size_t size;
};

struct SpareBuffers {
  std::mutex mutex;
  int reusers = 0;
  std::list<Buffer> newest_first;
  size_t in_use = 0;
  size_t peak = 0;  // of that
};

SpareBuffers& Spares() {
  static auto& spares = *new SpareBuffers;  // arrays may outlive any static
  return spares;
}

// calloc does not touch pages that are fresh from the system, and huge pages spare most of the faults on
// those.
Buffer FreshBuffer(size_t count, bool zeroed) {
  void* bytes = zeroed ? std::calloc(count + 1, 1) : std::malloc(count + 1);
  if (bytes == nullptr) throw std::bad_alloc();
  Buffer buffer{{static_cast<char*>(bytes), &std::free}, count};
  if (count >= 2 * kHugePage && std::align(kHugePage, kHugePage, bytes, count) != nullptr)
    madvise(bytes, count / kHugePage * kHugePage, MADV_HUGEPAGE);
  return buffer;
}

Buffer TakeBuffer(size_t count, size_t most, bool zeroed) {
  SpareBuffers& spares = Spares();
  std::unique_lock lock(spares.mutex);
  std::list<Buffer>& list = spares.newest_first;
  const auto fit = std::ranges::find_if(
      list, [&](const Buffer& spare) { return spare.size >= count && spare.size <= most; });
  if (fit != list.end()) {
    Buffer buffer = std::move(*fit);
    list.erase(fit);
    spares.in_use += buffer.size;
    lock.unlock();
    if (zeroed) std::memset(buffer.bytes.get(), 0, count);
    return buffer;
  }
  spares.peak = std::max(spares.peak, spares.in_use + count);
  size_t held = spares.in_use + count;
  for (const Buffer& spare : list) held += spare.size;
  for (; held > spares.peak + std::min(spares.peak / 4, kMostBeyondPeak); list.pop_back())
    held -= list.back().size;
  Buffer buffer = FreshBuffer(count, zeroed);
  spares.in_use += count;
  return buffer;
}

void GiveBack(Buffer buffer) {
  SpareBuffers& spares = Spares();
  const std::scoped_lock lock(spares.mutex);
  spares.in_use -= buffer.size;
  if (spares.reusers > 0) spares.newest_first.push_front(std::move(buffer));
  if (spares.newest_first.size() > kMostSpareBuffers) spares.newest_first.pop_back();
}

}  // namespace

std::shared_ptr<char> AllocateBytes(size_t count, bool zeroed) {
  if (count < kLargeBuffer) return FreshBuffer(count, zeroed).bytes;
  Buffer buffer = TakeBuffer(count, count + count / 8, zeroed);
  return {buffer.bytes.release(), [size = buffer.size](char* bytes) {
            GiveBack({{bytes, &std::free}, size});
          }};
}

void* TakeBytes(size_t count) {
  return (count < kLargeBuffer ? FreshBuffer(count, false) : TakeBuffer(count, count, false)).bytes.release();
}

void GiveBackBytes(void* bytes, size_t count) {
  Buffer buffer{{static_cast<char*>(bytes), &std::free}, count};
  if (count >= kLargeBuffer) GiveBack(std::move(buffer));
}

void FreeSpareBuffers() {
  const std::scoped_lock lock(Spares().mutex);
  Spares().newest_first.clear();
  Spares().peak = 0;
  malloc_trim(0);
}

BufferReuse::BufferReuse() {
  const std::scoped_lock lock(Spares().mutex);
  if (Spares().reusers++ == 0) Spares().peak = 0;
}

BufferReuse::~BufferReuse() {
  const std::scoped_lock lock(Spares().mutex);
  if (--Spares().reusers == 0) Spares().newest_first.clear();
}

}  // namespace hloracle
