#include "cuda/nvrtc.hpp"

#include <fmt/format.h>

#include <charconv>
#include <filesystem>
#include <memory>
#include <sstream>

#include "common/abi.hpp"
#include "stencilc/error.hpp"

namespace stencilc::cuda {
namespace {

std::vector<std::string> nvrtc_places(std::string path) {
  if (path.empty()) path = system::environment("STENCILC_NVRTC");
  if (!path.empty()) return {path};
  // pip puts NVIDIA's wheels beside our own package.
  const std::string wheels = system::own_folder() + "/../nvidia/";
  std::vector<std::string> folders = {"", wheels + "cu13/lib/", wheels + "cuda_nvrtc/lib/"};
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) {
    if (const std::string root = system::environment(variable); !root.empty()) {
      folders.insert(folders.end(), {root + "/lib64/", root + "/lib/"});
    }
  }
  folders.emplace_back("/usr/local/cuda/lib64/");
  std::vector<std::string> files;
  for (const std::string& folder : folders)
    files.insert(files.end(), {folder + "libnvrtc.so.13", folder + "libnvrtc.so.12"});
  return files;
}

/// The number that stands just before `unit`.
int number_before(std::string_view line, std::string_view unit) {
  line = line.substr(0, line.find(unit));
  int number = 0;
  std::from_chars(line.begin() + (line.rfind(' ') + 1), line.end(), number);
  return number;
}

std::map<std::string, runtime::Resources> read_resources(const std::string& log) {
  std::map<std::string, runtime::Resources> resources;
  std::string function;
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    const auto has = [&](std::string_view text) { return line.find(text) != std::string::npos; };
    if (has("Function properties for ")) function = line.substr(line.rfind(' ') + 1);
    if (has(" bytes stack frame"))
      resources[function].local_bytes = number_before(line, " bytes stack frame");
    if (has("Used ") && has(" registers")) resources[function].registers = number_before(line, " registers");
  }
  return resources;
}

}  // namespace

template <class... Arguments>
int Nvrtc::call(const char* name, Arguments... arguments) const {
  void* function = library_.symbol(name);
  if (function == nullptr) throw ToolchainError(fmt::format("this NVRTC has no {}", name));
  return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
}

Nvrtc::Nvrtc(const std::string& path) : library_(nvrtc_places(path)) {
  if (!library_) {
    throw ToolchainError(
        fmt::format("the cuda target needs NVRTC 12 or 13, which did not open ({}); install the CUDA "
                    "toolkit, or name the "
                    "library in STENCILC_NVRTC",
                    library_.failure()));
  }
  call("nvrtcVersion", &major_, &minor_);
  if (major_ < 12)
    throw ToolchainError(fmt::format("NVRTC is {}.{}; stencilc needs 12 or later", major_, minor_));
  // NVRTC opens this by its bare name, which fails in a folder that the loader does not search.
  const std::filesystem::path folder = std::filesystem::path(library_.path()).parent_path();
  const system::Library builtins({folder / fmt::format("libnvrtc-builtins.so.{}.{}", major_, minor_)});
}

runtime::Recipe Nvrtc::recipe(const runtime::CompileJob& job) const {
  std::vector<std::string> flags = {fmt::format("--gpu-architecture=sm_{}", job.target.sm),
                                    "--std=c++20",
                                    "--fmad=false",
                                    "--device-as-default-execution-space",
                                    "--ptxas-options=-v",
                                    "--disable-warnings"};
  // Or else it would start the driver and raise the host's stack limit.
  if (major_ * 100 + minor_ >= 1209) flags.insert(flags.end(), {"--no-cache", "--modify-stack-limit=false"});
  flags.insert(flags.end(), job.flags.begin(), job.flags.end());
  return {fmt::format("nvrtc {}.{}", major_, minor_), fmt::format("cuda:sm_{}", job.target.sm), flags,
          sc_abi::kVersion};
}

std::string Nvrtc::output(void* program, const char* size_call, const char* data_call) const {
  std::size_t size = 0;
  if (call(size_call, program, &size) != 0) return "";
  std::string bytes(size, '\0');
  return call(data_call, program, bytes.data()) == 0 ? bytes : "";
}

std::shared_ptr<void> Nvrtc::build(const std::string& source, const runtime::Recipe& recipe) const {
  void* program = nullptr;
  const char* const* none = nullptr;
  if (call("nvrtcCreateProgram", &program, source.c_str(), "kernel.cu", 0, none, none) != 0) {
    throw ToolchainError("NVRTC could not start");
  }
  std::shared_ptr<void> held(program, [this](void* made) { call("nvrtcDestroyProgram", &made); });
  std::vector<const char*> flags;
  flags.reserve(recipe.flags.size());
  for (const std::string& flag : recipe.flags) flags.push_back(flag.c_str());
  if (call("nvrtcCompileProgram", program, static_cast<int>(flags.size()), flags.data()) != 0) {
    throw ToolchainError(
        fmt::format("NVRTC could not compile the kernel for {}:\n{}", recipe.target,
                    output(program, "nvrtcGetProgramLogSize", "nvrtcGetProgramLog").substr(0, 4000).c_str()));
  }
  return held;
}

runtime::Binary Nvrtc::compile(const std::string& source, const runtime::Recipe& recipe) const {
  const std::shared_ptr<void> program = build(source, recipe);
  runtime::Binary binary{
      .bytes = output(program.get(), "nvrtcGetCUBINSize", "nvrtcGetCUBIN"),
      .resources = read_resources(output(program.get(), "nvrtcGetProgramLogSize", "nvrtcGetProgramLog"))};
  if (binary.bytes.empty()) throw ToolchainError(fmt::format("NVRTC gave no code for {}", recipe.target));
  return binary;
}

std::string Nvrtc::ptx(const std::string& source, const runtime::Recipe& recipe) const {
  const std::string text = output(build(source, recipe).get(), "nvrtcGetPTXSize", "nvrtcGetPTX");
  return text.substr(0, text.find('\0'));
}

}  // namespace stencilc::cuda
