#include "cpu/host.hpp"

#include <unistd.h>

#include <array>
#include <system_error>

#include "cpu/clang.hpp"
#include "stencilc/context.hpp"
#include "system/files.hpp"
#include "system/fork.hpp"

namespace stencilc::cpu {
namespace {

/// Empty if the file cannot be read.
std::string system_file(const std::string& path) {
  try {
    return system::InputFile(path).read(4096);
  } catch (const std::system_error&) {
    return "";
  }
}

/// The kernel knows how much of the last level one core can reach; the C library gives a whole socket's.
std::array<std::int64_t, 3> cache_sizes() {
  std::array<std::int64_t, 3> sizes = {32 << 10, 512 << 10, 8 << 20};
  for (int index = 0; index < 5; ++index) {
    const std::string folder = "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index);
    const std::string level = system_file(folder + "/level");
    const std::string size = system_file(folder + "/size");
    if (level.empty() || level[0] < '1' || level[0] > '3' || !size.ends_with("K\n")) continue;
    if (system_file(folder + "/type").starts_with("Instruction")) continue;
    if (const std::int64_t bytes = parse_size(size.substr(0, size.size() - 1)); bytes > 0)
      sizes.at(level[0] - '1') = bytes;
  }
  return sizes;
}

bool is_zen(const Target& target) {
#ifdef __x86_64__
  if (target.cpu_name.empty()) return __builtin_cpu_is("amd");
#endif
  return target.cpu_name.starts_with("znver");
}

}  // namespace

Simd host_simd() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    return Simd::avx512;
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return Simd::avx2;
#endif
  return Simd::portable;
}

std::string host_name() {
  const std::string text = system_file("/proc/cpuinfo");
  const std::size_t start = text.find(": ", text.find("model name"));
  return start == std::string::npos ? "CPU" : text.substr(start + 2, text.find('\n', start) - start - 2);
}

Target resolve(Target target) {
  if (target.simd == Simd::detect)
    target.simd = target.cpu_name.empty() ? host_simd() : Clang::instance().simd_of(target);
  target.slow_l3 = target.simd == Simd::avx512 && !is_zen(target);
  const system::ForkDelay delay;
  static const std::array<std::int64_t, 3> sizes = cache_sizes();
  if (target.l1_bytes == 0) target.l1_bytes = sizes[0];
  if (target.l2_bytes == 0) target.l2_bytes = sizes[1];
  if (target.l3_bytes == 0) target.l3_bytes = sizes[2];
  return target;
}

}  // namespace stencilc::cpu
