#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace stencilc {

/// What runs a kernel: this processor, an NVIDIA GPU, or the plain interpreter.
enum class Backend : std::uint8_t { cpu, cuda, reference };

/// The vector instructions that CPU code is written for. `portable` asks for those that every processor of
/// this machine's architecture has. `avx2` and `avx512` are x86-64's, and `neon` is aarch64's.
enum class Simd : std::uint8_t { detect, portable, avx2, avx512, neon };

/// What to compile for. The runtime fills in whatever is left at its default from this machine.
struct Target {
  Backend backend = Backend::cpu;

  Simd simd = Simd::detect;
  /// LLVM's name for the processor, and how its features differ from that model's: "+avx2,-avx512f".
  std::string cpu_name;
  std::string cpu_features;
  /// Bytes of data cache: levels 1 and 2 for one core, and the last level in all.
  std::int64_t l1_bytes = 0;
  std::int64_t l2_bytes = 0;
  std::int64_t l3_bytes = 0;
  /// The last level is little faster than memory, as in Intel's servers. The runtime always sets this.
  bool slow_l3 = false;
  /// A core has twice the usual number of 512-bit pipes, and twice the path from its second cache, as AMD's
  /// have from Zen 5 on. The runtime always sets this.
  bool wide_core = false;
  /// How many processes like this one share the last level and the memory. The runtime sets this for ranks.
  int processes = 1;

  /// The number of the GPU.
  int device = 0;
  /// The compute capability: 90 for sm_90.
  int sm = 0;
  /// The GPU's streaming multiprocessors.
  int multiprocessors = 0;
  /// The most shared memory that a block can opt in to.
  std::int64_t shared_bytes = 0;

  /// This processor, with its widest vectors unless `simd` says otherwise.
  static Target cpu(Simd simd = Simd::detect);
  /// One of this machine's GPUs.
  static Target cuda(int device = 0);
  /// The plain interpreter that the other targets are checked against.
  static Target reference();

  /// "cpu", "cpu:avx2", "cpu:neoverse-v2", "cuda", "cuda:1", "cuda:sm_90" or "reference". Details may
  /// follow: "cpu:znver4,-avx512vnni,l2=1048576", "cuda:sm_90,multiprocessors=114".
  static Target parse(std::string_view text);

  bool operator==(const Target&) const = default;
};

/// A form that `Target::parse` reads.
std::string to_string(const Target& target);

/// How floats are rounded. Neither mode reorders any operation.
enum class Math : std::uint8_t {
  reproducible,  ///< In the order written, with fused multiply-adds at the same places on every target.
  exact,         ///< In the order written, with no fused multiply-add.
};

/// "reproducible" or "exact".
std::string_view name_of(Math math);
/// The mode with this name. Throws if there is none.
Math parse_math(std::string_view name);

}  // namespace stencilc
