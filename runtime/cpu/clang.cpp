#include "cpu/clang.hpp"

#include <fmt/format.h>

#include <sstream>

#include "common/abi.hpp"
#include "cpu/host.hpp"
#include "stencilc/error.hpp"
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
  std::vector<std::string> places{system::environment("STENCILC_CLANG_PLUGIN")};
  if (places[0].empty()) {
    const std::string own = system::own_folder();
    places = {fmt::format("{}/{}", own, plugin::kFile), fmt::format("{}/../lib/{}", own, plugin::kFile),
              fmt::format("{}/{}", STENCILC_PLUGIN_DIR, plugin::kFile), plugin::kFile};
  }
  const system::Library library(places);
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

std::vector<std::string> split(const std::string& features) {
  std::vector<std::string> list;
  std::istringstream stream(features);
  for (std::string feature; std::getline(stream, feature, ',');) {
    if (!feature.empty()) list.push_back(feature);
  }
  return list;
}

}  // namespace

const Clang& Clang::instance() {
  static const Clang* const clang = new Clang;
  return *clang;
}

Clang::Clang() : api_(open_plugin()), host_{api_->host_cpu, ","} {
  api_->features(nullptr, into(host_.features));
  host_.features += ',';
  if (host_.name == "generic" && std::string_view(api_->triple).starts_with("x86_64")) host_.name = "x86-64";
}

Clang::Processor Clang::processor(const Target& target) const {
  if (target.cpu_name.empty() && target.simd == host_simd()) return host_;
  const char* level = target.simd == Simd::avx512 ? "x86-64-v4"
                      : target.simd == Simd::avx2 ? "x86-64-v3"
                                                  : "x86-64";
  Processor named{target.cpu_name.empty() ? level : target.cpu_name, ","};
  if (!api_->features(named.name.c_str(), into(named.features))) {
    throw ArgumentError(
        fmt::format("{} knows no processor '{}'; examples are znver4, skylake-avx512 and x86-64-v3",
                    api_->toolchain, named.name));
  }
  named.features += "," + target.cpu_features + ",";
  return named;
}

Simd Clang::simd_of(const Target& target) const {
  const std::string features = processor(target).features;
  const auto has = [&](std::string_view feature) { return features.find(feature) != std::string::npos; };
  return has("+avx512vl,") ? Simd::avx512 : has("+avx2,") && has("+fma,") ? Simd::avx2 : Simd::portable;
}

void Clang::check_runs_here(const Target& target) const {
  const Processor wanted = processor(target);
  // Virtual machines hide many system features that no kernel uses; these are the ones that matter.
  for (const std::string& feature : split(wanted.features)) {
    const std::string name = feature.substr(1);
    const bool computes = name.starts_with("avx") || name.starts_with("sse") || name.starts_with("bmi") ||
                          name.starts_with("fma") || name == "gfni" || name == "xop" || name == "tbm" ||
                          name == "lzcnt";
    if (feature[0] == '+' && computes && host_.features.find(",-" + name + ",") != std::string::npos) {
      throw DeviceError(fmt::format("code for {} uses {}, which this processor lacks", wanted.name, name));
    }
  }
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
  for (const std::string& feature : split(cpu.features))
    flags.insert(flags.end(), {"-target-feature", feature});
  if (job.target.simd == Simd::avx512) flags.emplace_back("-mprefer-vector-width=512");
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
  std::string error;
  handle_ = api_.load(binary_->bytes.data(), binary_->bytes.size(), into(error));
  if (handle_ == nullptr) throw ToolchainError("the kernel could not be loaded: " + error);
}

Module::~Module() { api_.unload(handle_); }

void* Module::symbol(const std::string& name) const {
  std::string error;
  void* address = api_.symbol(handle_, name.c_str(), into(error));
  if (address == nullptr) throw ToolchainError("the kernel could not be linked: " + error);
  return address;
}

}  // namespace stencilc::cpu
