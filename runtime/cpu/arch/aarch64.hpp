#pragma once

#include <sys/auxv.h>

#include "stencilc/target.hpp"

namespace stencilc::cpu::arch {

/// The register FPCR. The status flags have one of their own.
using FloatMode = std::uint64_t;
inline constexpr FloatMode kDefaultMode = 0;
inline constexpr FloatMode kStatusFlags = 0;
/// For results and for inputs, of f32 and f64. Conversions to and from f16 keep that type's subnormals.
inline constexpr FloatMode kFlushSubnormals = 1 << 24;

inline FloatMode float_mode() {
  FloatMode mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
inline void set_float_mode(FloatMode mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }

/// For each turn of a loop that waits. `yield` would not wait at all on a core with one thread.
inline void pause() { asm volatile("isb"); }

/// The widest vectors that this processor has.
inline Simd simd() { return Simd::neon; }

inline int zen_generation() { return 0; }

/// As in the architecture's table of cores, or 0 if the system does not say.
inline std::uint32_t core_id() {
  std::uint64_t midr = 0;
  if ((getauxval(AT_HWCAP) & HWCAP_CPUID) != 0) asm volatile("mrs %0, midr_el1" : "=r"(midr));
  return static_cast<std::uint32_t>((midr >> 24 & 0xff) << 12 | (midr >> 4 & 0xfff));
}

}  // namespace stencilc::cpu::arch
