#pragma once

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

inline bool is_zen() { return __builtin_cpu_is("amd"); }

/// As in the architecture's table of cores, which is empty.
inline std::uint32_t core_id() { return 0; }

}  // namespace stencilc::cpu::arch
