#include "interpreter/support/parallel.h"

#include <tbb/blocked_range.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <future>

namespace hloracle {

void ParallelFor(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body) {
  if (count <= grain) {
    if (count > 0) body(0, count);
    return;
  }
#ifdef __SANITIZE_THREAD__
  // ThreadSanitizer cannot see how a packaged oneTBB synchronises, so it gets a plain thread.
  std::future<void> second_half = std::async(std::launch::async, body, count / 2, count);
  body(0, count / 2);
  second_half.get();
#else
  // Isolation stops a waiting thread from taking up an unrelated outer task while it holds a lock,
  // and the isolated context stops an outer failure from cancelling this loop half done.
  tbb::this_task_arena::isolate([&] {
    tbb::task_group_context context(tbb::task_group_context::isolated);
    tbb::parallel_for(
        tbb::blocked_range<int64_t>(0, count, grain),
        [&](const tbb::blocked_range<int64_t>& part) { body(part.begin(), part.end()); }, context);
  });
#endif
}

}  // namespace hloracle
