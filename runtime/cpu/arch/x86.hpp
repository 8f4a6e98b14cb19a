#pragma once

#include <cpuid.h>
#include <xmmintrin.h>

#include "stencilc/target.hpp"

namespace stencilc::cpu::arch {

/// The register MXCSR.
using FloatMode = unsigned;
inline constexpr FloatMode kDefaultMode = 0x1f80;
inline constexpr FloatMode kStatusFlags = 0x3f;
/// For results and for inputs.
inline constexpr FloatMode kFlushSubnormals = 0x8040;

inline FloatMode float_mode() { return _mm_getcsr(); }
inline void set_float_mode(FloatMode mode) { _mm_setcsr(mode); }

/// For each turn of a loop that waits.
inline void pause() { _mm_pause(); }

/// The widest vectors that this processor has.
inline Simd simd() {
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    return Simd::avx512;
  }
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? Simd::avx2 : Simd::portable;
}

/// 5 for AMD's Zen 5 and later, 4 for all its earlier processors, and 0 for other makers'.
inline int zen_generation() {
  if (!__builtin_cpu_is("amd")) return 0;
  std::array<unsigned, 4> words{};
  __cpuid(1, words[0], words[1], words[2], words[3]);
  const unsigned family = (words[0] >> 8 & 0xf) + (words[0] >> 20 & 0xff);
  return family < 0x1a ? 4 : 5;
}

/// As in the architecture's table of cores, which is empty.
inline std::uint32_t core_id() { return 0; }

}  // namespace stencilc::cpu::arch
