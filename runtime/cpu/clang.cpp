#include "cpu/clang.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "common/abi.hpp"
#include "cpu/host.hpp"
#include "stencilc/error.hpp"
#include "system/fork.hpp"
#include "system/library.hpp"

namespace stencilc::cpu {
namespace {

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

/// Virtual machines hide many system features. No kernel uses those, and they must not change a key.
bool computes(std::string_view feature) {
#ifdef __x86_64__
  constexpr std::array kFamilies = {"avx", "sse", "ssse",  "bmi",    "fma",   "f16c",  "gfni",
                                    "xop", "tbm", "lzcnt", "popcnt", "movbe", "prfchw"};
  return std::ranges::any_of(kFamilies, [&](const char* family) { return feature.starts_with(family); });
#else
  return !feature.empty();
#endif
}

const char* level_of(Simd simd) {
  return simd == Simd::avx512 ? "x86-64-v4" : simd == Simd::avx2 ? "x86-64-v3" : "x86-64";
}

/// Before glibc 2.35 it has only exp, log, pow, sin and cos.
bool has_full_libmvec() {
  const system::Library library({"libmvec.so.1"});
  return library && library.symbol("_ZGVbN2v_tanh") != nullptr;
}

/// Applies "+avx2,-avx512f".
void change(std::set<std::string>& features, const std::string& changes) {
  std::istringstream stream(changes);
  for (std::string entry; std::getline(stream, entry, ',');) {
    if (entry.empty() || !computes(entry.substr(1))) continue;
    if (entry[0] == '+') features.insert(entry.substr(1));
    if (entry[0] == '-') features.erase(entry.substr(1));
  }
}

}  // namespace

const Clang& Clang::instance() {
  const system::ForkDelay delay;
  static const Clang* const clang = new Clang;
  return *clang;
}

Clang::Clang() : api_(open_plugin()), host_{api_->host_cpu}, full_libmvec_(has_full_libmvec()) {
  std::string features;
  api_->features(nullptr, into(features));
  change(host_.features, features);
  // A virtual machine may pass for no model, or for one that had only 32 bits.
  if (std::string_view(api_->triple).starts_with("x86_64") && !api_->features(api_->host_cpu, into(features)))
    host_.name = level_of(host_simd());
}

Clang::Processor Clang::model(const std::string& name) const {
  std::string features;
  if (!api_->features(name.c_str(), into(features)) && name != host_.name) {
    throw ArgumentError(
        fmt::format("{} knows no processor '{}'; examples are znver4, skylake-avx512 and x86-64-v3",
                    api_->toolchain, name));
  }
  Processor named{name};
  change(named.features, features);
  return named;
}

Clang::Processor Clang::processor(const Target& target) const {
  if (target.cpu_name.empty() && target.simd == host_simd()) return host_;
  Processor named = model(target.cpu_name.empty() ? level_of(target.simd) : target.cpu_name);
  change(named.features, target.cpu_features);
  return named;
}

std::vector<std::string> Clang::differences(const Processor& cpu) const {
  const std::set<std::string> usual = model(cpu.name).features;
  std::vector<std::string> changes;
  for (const std::string& feature : cpu.features) {
    if (!usual.contains(feature)) changes.push_back("+" + feature);
  }
  for (const std::string& feature : usual) {
    if (!cpu.features.contains(feature)) changes.push_back("-" + feature);
  }
  return changes;
}

std::string Clang::describe(const Target& target) const {
  const Processor cpu = processor(target);
  std::string text = cpu.name;
  for (const std::string& difference : differences(cpu)) text += "," + difference;
  return text;
}

Simd Clang::simd_of(const Target& target) const {
  const std::set<std::string> features = processor(target).features;
  if (features.contains("avx512vl") && features.contains("avx512f")) return Simd::avx512;
  return features.contains("avx2") && features.contains("fma") ? Simd::avx2 : Simd::portable;
}

void Clang::check_runs_here(const Target& target) const {
  const Processor wanted = processor(target);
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
                                    api_->triple,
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
                                    "-nobuiltininc",
                                    "-target-cpu",
                                    cpu.name};
  for (const std::string& feature : differences(cpu)) flags.insert(flags.end(), {"-target-feature", feature});
  if (job.target.simd == Simd::avx512) flags.emplace_back("-mprefer-vector-width=512");
  if (!full_libmvec_) flags.emplace_back("-DSC_SMALL_LIBMVEC");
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
