#include "cpu/clang.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "common/abi.hpp"
#include "cpu/host.hpp"
#include "stencilc/error.hpp"
#include "system/fork.hpp"
#include "system/library.hpp"

namespace stencilc::cpu {
namespace {

using backends::cpu::instruction_set;

plugin::Sink into(std::string& text) {
  return {[](void* self, const char* data, std::size_t size) {
            static_cast<std::string*>(self)->append(data, size);
          },
          &text};
}

const plugin::Api* open_plugin() {
  const system::Library library(system::plugin_places("STENCILC_CLANG_PLUGIN", plugin::kFile));
  if (!library) {
    throw ToolchainError(fmt::format("the cpu target needs {} and Clang's libraries, which did not open: {}",
                                     plugin::kFile, library.failure()));
  }
  const auto entry = reinterpret_cast<const plugin::Api* (*)()>(library.symbol(plugin::kEntry));
  if (entry == nullptr || entry()->version != plugin::kVersion) {
    throw ToolchainError(fmt::format("{} belongs to another version of stencilc", plugin::kFile));
  }
  return entry();
}

/// Before glibc 2.35 it has only exp, log, pow, sin and cos.
bool has_small_libmvec() {
  const char* const routine = host_architecture().newer_routine;
  if (routine == nullptr) return false;
  const system::Library library({"libmvec.so.1"});
  return !library || library.symbol(routine) == nullptr;
}

}  // namespace

void Clang::Processor::change(const std::string& changes) {
  std::istringstream stream(changes);
  for (std::string entry; std::getline(stream, entry, ',');) {
    if (entry.empty()) continue;
    const std::string feature = entry.substr(1);
    // Virtual machines hide many system features. No kernel uses those, and they must not change a key.
    if (std::ranges::none_of(architecture->features,
                             [&](std::string_view family) { return feature.starts_with(family); }))
      continue;
    if (entry[0] == '+') features.insert(feature);
    if (entry[0] == '-') features.erase(feature);
  }
}

const Clang& Clang::instance() {
  const system::ForkDelay delay;
  static const Clang* const clang = new Clang;
  return *clang;
}

Clang::Clang()
    : api_(open_plugin()), host_{&host_architecture(), api_->host_cpu}, small_libmvec_(has_small_libmvec()) {
  const std::string triple(host_.architecture->triple);
  std::string features;
  api_->features(triple.c_str(), nullptr, into(features));
  host_.change(features);
  // A virtual machine may pass for no model, or for one that had only 32 bits.
  if (!api_->features(triple.c_str(), api_->host_cpu, into(features)))
    host_.name = instruction_set(host_simd()).baseline;
}

Clang::Processor Clang::model(const std::string& name) const {
  for (const backends::cpu::Architecture* architecture : backends::cpu::kArchitectures) {
    std::string features;
    if (!api_->features(std::string(architecture->triple).c_str(), name.c_str(), into(features))) continue;
    Processor named{architecture, name};
    named.change(features);
    return named;
  }
  throw ArgumentError(
      fmt::format("the cpu target needs an x86-64 or aarch64 processor that {} knows, such as znver4, "
                  "skylake-avx512, x86-64-v3, neoverse-v2 or aarch64, but '{}' is not one",
                  api_->toolchain, name));
}

Clang::Processor Clang::processor(const Target& target) const {
  if (target.cpu_name.empty() && target.simd == host_simd()) return host_;
  Processor named =
      model(target.cpu_name.empty() ? std::string(instruction_set(target.simd).baseline) : target.cpu_name);
  named.change(target.cpu_features);
  return named;
}

std::vector<std::string> Clang::differences(const Processor& cpu, const std::string& name) const {
  const std::set<std::string> usual = model(name).features;
  std::vector<std::string> changes;
  for (const std::string& feature : cpu.features) {
    if (!usual.contains(feature)) changes.push_back("+" + feature);
  }
  for (const std::string& feature : usual) {
    if (!cpu.features.contains(feature)) changes.push_back("-" + feature);
  }
  return changes;
}

std::vector<std::string> Clang::processor_flags(const Processor& cpu) const {
  const backends::cpu::Architecture& architecture = *cpu.architecture;
  std::vector<std::string> flags(architecture.flags.begin(), architecture.flags.end());
  const std::string base = architecture.names_only_tune ? std::string(architecture.name) : cpu.name;
  if (!architecture.names_only_tune) flags.insert(flags.end(), {"-target-cpu", cpu.name});
  if (cpu.name != base) flags.insert(flags.end(), {"-tune-cpu", cpu.name});
  for (const std::string& feature : differences(cpu, base))
    flags.insert(flags.end(), {"-target-feature", feature});
  return flags;
}

std::string Clang::describe(const Target& target) const {
  const Processor cpu = processor(target);
  std::string text = cpu.name;
  for (const std::string& difference : differences(cpu, cpu.name)) text += "," + difference;
  return text;
}

Simd Clang::simd_of(const Target& target) const {
  const Processor cpu = processor(target);
  const auto has = [&](std::string_view feature) {
    return feature.empty() || cpu.features.contains(std::string(feature));
  };
  Simd widest = Simd::detect;
  for (const backends::cpu::InstructionSet& set : cpu.architecture->sets) {
    if (std::ranges::all_of(set.features, has)) widest = set.simd;
  }
  return widest;
}

void Clang::check_runs_here(const Target& target) const {
  const Processor wanted = processor(target);
  if (wanted.architecture != host_.architecture) {
    throw DeviceError(
        fmt::format("running {} needs an {} machine, and this one is {}, where you can only emit, explain or "
                    "warm a cache for it",
                    to_string(target), wanted.architecture->name, host_.architecture->name));
  }
  for (const std::string& feature : wanted.features) {
    if (host_.features.contains(feature)) continue;
    throw DeviceError(fmt::format("code for {} uses {}, which this processor lacks", wanted.name, feature));
  }
}

std::string Clang::disassemble(const std::string& object) const {
  const system::ForkDelay delay;
  std::string text;
  if (!api_->disassemble(object.data(), object.size(), into(text)))
    throw ToolchainError("the code cannot be disassembled: " + text);
  return text;
}

runtime::Recipe Clang::recipe(const runtime::CompileJob& job) const {
  const Processor cpu = processor(job.target);
  // The templates hold their own vectors and unrolling, so the loop optimisers would only cost time.
  std::vector<std::string> flags = {"-triple",
                                    std::string(cpu.architecture->triple),
                                    "-x",
                                    "c++",
                                    "-std=c++20",
                                    "-O2",
                                    "-fno-unroll-loops",
                                    "-ffp-contract=off",
                                    "-fno-rtti",
                                    "-mrelocation-model",
                                    "pic",
                                    "-pic-level",
                                    "2",
                                    "-fgnuc-version=4.2.1",
                                    "-discard-value-names",
                                    "-disable-llvm-verifier",
                                    "-nostdsysteminc",
                                    "-nobuiltininc"};
  std::ranges::move(processor_flags(cpu), std::back_inserter(flags));
  if (const std::string_view flag = instruction_set(job.target.simd).flag; !flag.empty())
    flags.emplace_back(flag);
  if (small_libmvec_ && cpu.architecture == host_.architecture) flags.emplace_back("-DSC_SMALL_LIBMVEC");
  flags.insert(flags.end(), job.flags.begin(), job.flags.end());
  return {api_->toolchain, "cpu:" + cpu.name, flags, sc_abi::kVersion};
}

runtime::Binary Clang::compile(const std::string& source, const runtime::Recipe& recipe) const {
  std::vector<const char*> arguments;
  arguments.reserve(recipe.flags.size());
  for (const std::string& flag : recipe.flags) arguments.push_back(flag.c_str());
  runtime::Binary binary;
  if (!api_->compile(source.c_str(), arguments.data(), arguments.size(), into(binary.bytes))) {
    throw ToolchainError("Clang could not compile the kernel:\n" + binary.bytes.substr(0, 4000));
  }
  return binary;
}

Module::Module(std::shared_ptr<const runtime::Binary> binary)
    : api_(Clang::instance().api()), binary_(std::move(binary)) {
  const system::ForkDelay delay;
  std::string error;
  handle_ = api_.load(binary_->bytes.data(), binary_->bytes.size(), into(error));
  if (handle_ == nullptr) throw ToolchainError("the kernel could not be loaded: " + error);
}

Module::~Module() {
  const system::ForkDelay delay;
  api_.unload(handle_);
}

void* Module::symbol(const std::string& name) const {
  const system::ForkDelay delay;
  std::string error;
  void* address = api_.symbol(handle_, name.c_str(), into(error));
  if (address == nullptr) throw ToolchainError("the kernel could not be linked: " + error);
  return address;
}

}  // namespace stencilc::cpu
