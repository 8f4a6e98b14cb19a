// What LLVM knows of processors.
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/AArch64TargetParser.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/X86TargetParser.h>
#include <sys/auxv.h>

#include <optional>

#include "plugin.hpp"

namespace stencilc::plugin {
namespace {

using Features = std::vector<std::string>;

std::optional<Features> x86_features(llvm::StringRef cpu) {
  if (llvm::X86::parseArchX86(cpu, true) == llvm::X86::CK_None) return std::nullopt;
  llvm::SmallVector<llvm::StringRef> names;
  llvm::X86::getFeaturesForCPU(cpu, names);
  Features list;
  for (const llvm::StringRef name : names) list.push_back("+" + name.str());
  return list;
}

/// Beyond NEON, kernels use only the atomic operations.
Features arm_features(bool atomics) { return {atomics ? "+lse" : "-lse"}; }

std::optional<Features> aarch64_features(llvm::StringRef cpu) {
  // LLVM's name for it does not say which architecture is meant.
  if (cpu == "aarch64") return arm_features(false);
  const auto known = llvm::AArch64::parseCpu(cpu);
  if (!known || cpu == "generic") return std::nullopt;
  return arm_features(known->Arch.DefaultExts.test(llvm::AArch64::AEK_LSE));
}

Features host_features() {
#ifdef __aarch64__
  // LLVM would read /proc/cpuinfo, which a container may lack and an emulator gets wrong.
  return arm_features((getauxval(AT_HWCAP) & HWCAP_ATOMICS) != 0);
#else
  Features list;
  for (const auto& feature : llvm::sys::getHostCPUFeatures())
    list.push_back((feature.second ? "+" : "-") + feature.first().str());
  return list;
#endif
}

}  // namespace

bool features(const char* triple, const char* cpu, Sink out) {
  const std::optional<Features> list = cpu == nullptr ? host_features()
                                       : llvm::StringRef(triple).starts_with("aarch64")
                                           ? aarch64_features(cpu)
                                           : x86_features(cpu);
  if (!list) return false;
  const std::string text = llvm::join(*list, ",");
  out.append(out.self, text.data(), text.size());
  return true;
}

}  // namespace stencilc::plugin
