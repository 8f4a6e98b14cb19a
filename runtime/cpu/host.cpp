#include "cpu/host.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "cpu/arch.hpp"
#include "cpu/clang.hpp"
#include "stencilc/context.hpp"
#include "system/files.hpp"
#include "system/fork.hpp"

namespace stencilc::cpu {
namespace {

using backends::cpu::Architecture;
using backends::cpu::architecture_of;
using backends::cpu::Core;
using CacheSizes = std::array<std::int64_t, 3>;

constexpr CacheSizes kUsualCaches = {32 << 10, 512 << 10, 8 << 20};

/// Empty if the file cannot be read.
std::string system_file(const std::string& path) {
  try {
    return system::InputFile(path).read(4096);
  } catch (const std::system_error&) {
    return "";
  }
}

/// The kernel knows how much of the last level one core can reach; the C library gives a whole socket's, or
/// on Arm nothing. A size is 0 where the firmware has not told the kernel.
CacheSizes cache_sizes() {
  CacheSizes sizes{};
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

int zen_generation(const Target& target) {
  // In a virtual machine, asking the processor takes a trap.
  static const int own = arch::zen_generation();
  return target.cpu_name.empty()                ? own
         : target.cpu_name.starts_with("znver") ? target.cpu_name.back() - '0'
                                                : 0;
}

/// Empty unless the architecture's description lists it.
std::string_view host_core() {
  static const std::uint32_t id = arch::core_id();
  const std::span<const Core> cores = host_architecture().cores;
  const auto found = std::ranges::find(cores, id, &Core::id);
  return id != 0 && found != cores.end() ? found->name : "";
}

Simd simd_of_named(const Target& target) {
  for (const Architecture* architecture : backends::cpu::kArchitectures) {
    if (std::ranges::count(architecture->cores, target.cpu_name, &Core::name) > 0)
      return architecture->sets.back().simd;
  }
  return Clang::instance().simd_of(target);
}

bool is_native(const Target& target) { return &architecture_of(target.simd) == &host_architecture(); }

}  // namespace

Simd host_simd() { return arch::simd(); }

const Architecture& host_architecture() { return architecture_of(host_simd()); }

std::string host_name() {
  const system::ForkDelay delay;
  if (!host_core().empty()) return std::string(host_core());
  if (const std::uint32_t id = arch::core_id(); id != 0)
    return fmt::format("{} core {:#x}", host_architecture().name, id);
  const std::string text = system_file("/proc/cpuinfo");
  const std::size_t start = text.find(": ", text.find("model name"));
  return start == std::string::npos ? "CPU" : text.substr(start + 2, text.find('\n', start) - start - 2);
}

Target resolve(Target target) {
  const system::ForkDelay delay;
  if (target.cpu_name.empty() && target.simd == Simd::portable && !is_native(target)) {
    target.cpu_name = host_architecture().name;
    target.simd = Simd::detect;
  }
  if (target.simd == Simd::detect)
    target.simd = target.cpu_name.empty() ? host_simd() : simd_of_named(target);
  if (target.cpu_name.empty() && target.simd == host_simd()) target.cpu_name = host_core();
  target.slow_l3 = target.simd == Simd::avx512 && zen_generation(target) == 0;
  target.wide_core = target.simd == Simd::avx512 && zen_generation(target) >= 5;

  // This machine's caches say nothing about those of another architecture.
  static const CacheSizes own = cache_sizes();
  const Core* const core = backends::cpu::find_core(target.simd, target.cpu_name);
  const CacheSizes& usual = core != nullptr ? core->cache_bytes : kUsualCaches;
  const std::array sizes = {&target.l1_bytes, &target.l2_bytes, &target.l3_bytes};
  for (std::size_t level = 0; level < sizes.size(); ++level) {
    if (*sizes[level] == 0) *sizes[level] = is_native(target) && own[level] != 0 ? own[level] : usual[level];
  }
  return target;
}

}  // namespace stencilc::cpu
