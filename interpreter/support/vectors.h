// The build runs on processors without AVX-512, so the loops that gain from it are compiled twice.
#pragma once

namespace hloracle {

#ifdef __x86_64__
inline const bool kHasAvx512 = __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");

template <typename Body>
[[gnu::target("avx512f,avx512dq,avx512bw,avx512vl"), gnu::flatten]] auto OnAvx512(const Body& body) {
  return body();
}
#else
inline constexpr bool kHasAvx512 = false;
#endif

// Calls body() on the widest vectors. All that it calls in its own file is inlined, so it should be small.
template <typename Body>
auto Vectorised(const Body& body) {
#ifdef __x86_64__
  if (kHasAvx512) return OnAvx512(body);
#endif
  return body();
}

}  // namespace hloracle
