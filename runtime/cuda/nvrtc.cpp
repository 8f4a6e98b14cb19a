#include "cuda/nvrtc.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <filesystem>
#include <memory>
#include <set>
#include <sstream>

#include "common/abi.hpp"
#include "stencilc/context.hpp"
#include "system/background_tasks.hpp"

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
  std::from_chars(line.begin() + (line.find_last_of(" (") + 1), line.end(), number);
  return number;
}

sighandler_t leave_signal(int /*number*/, sighandler_t /*handler*/) { return SIG_IGN; }

int is_cancelled(void* task, void* /*reserved*/) {
  return static_cast<system::BackgroundTask*>(task)->cancelled ? 1 : 0;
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

ArgumentError too_many_arguments(std::size_t bytes, std::size_t most) {
  return ArgumentError(fmt::format(
      "a kernel's fields and parameter tables take {} bytes, but a GPU allows {}{}; a field or a Table may "
      "have "
      "any size",
      bytes, most,
      most < 32764 ? " (32764 from sm_70 on, if you install NVRTC and a driver for CUDA 12.1 or later)"
                   : ""));
}

std::shared_ptr<const Nvrtc> Nvrtc::find(const std::string& path, int sm, int driver_major) {
  std::shared_ptr<const Nvrtc> last_resort;
  std::set<std::string> objections;
  const std::vector<std::string> places = nvrtc_places(path);
  for (const std::string& place : places) {
    const system::Library library({place});
    if (!library) continue;
    auto nvrtc = std::make_shared<const Nvrtc>(library);
    if (const std::string problem = nvrtc->objection(sm, driver_major); !problem.empty()) {
      objections.insert(problem);
    } else if (nvrtc->takes_large_arguments()) {
      return nvrtc;
    } else {
      last_resort = nvrtc;
    }
  }
  if (last_resort) return last_resort;
  if (objections.empty()) objections.insert("none opened: " + system::Library(places).failure());
  // CUDA 13 has dropped the GPUs before sm_75.
  const bool twelve = driver_major == 12 || sm < 75;
  throw ToolchainError(
      fmt::format("the cuda target needs NVRTC for sm_{}, but {}; install the latest NVRTC {}, from the CUDA "
                  "toolkit or with "
                  "`pip install -U {}`, or name the library in STENCILC_NVRTC",
                  sm, fmt::join(objections, ", and "), twelve ? 12 : 13,
                  twelve ? "nvidia-cuda-nvrtc-cu12" : "'nvidia-cuda-nvrtc<14'"));
}

std::string Nvrtc::objection(int sm, int driver_major) const {
  const std::string name = fmt::format("{} is {}.{}", library_.path(), major_, minor_);
  if (major_ < 12) return name + ", which is too old";
  if (driver_major != 0 && major_ > driver_major)
    return fmt::format("{}, whose code this driver for CUDA {} cannot load", name, driver_major);
  int count = 0;
  call("nvrtcGetNumSupportedArchs", &count);
  std::vector<int> known(count);
  call("nvrtcGetSupportedArchs", known.data());
  if (std::ranges::count(known, sm) > 0) return "";
  return fmt::format("{}, which knows only sm_{}", name, fmt::join(known, ", "));
}

Nvrtc::Nvrtc(system::Library library) : library_(std::move(library)) {
  call("nvrtcVersion", &major_, &minor_);
  // While it parses, NVRTC would take over SIGINT and SIGTERM, and end the whole process on either.
  library_.redirect("signal", reinterpret_cast<void*>(&leave_signal));
  library_.redirect("__cxa_atexit", reinterpret_cast<void*>(&system::destroy_after_tasks));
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
  // It leaves out textures and the device runtime, which it would parse each time.
  if (major_ * 100 + minor_ >= 1204) flags.emplace_back("--minimal");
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
  system::BackgroundTask* const task = system::BackgroundTask::current();
  if (task != nullptr && major_ * 100 + minor_ >= 1208)
    call("nvrtcSetFlowCallback", program, &is_cancelled, task);
  if (call("nvrtcCompileProgram", program, static_cast<int>(flags.size()), flags.data()) != 0) {
    if (task != nullptr && task->cancelled) throw Interrupted();
    const std::string log = output(program, "nvrtcGetProgramLogSize", "nvrtcGetProgramLog");
    if (const std::size_t at = log.find("parameter space overflowed ("); at != std::string::npos) {
      const std::string_view sizes = std::string_view(log).substr(at);
      throw too_many_arguments(number_before(sizes, " bytes required"),
                               number_before(sizes, " bytes allowed"));
    }
    throw ToolchainError(fmt::format("NVRTC could not compile the kernel for {}:\n{}", recipe.target,
                                     log.substr(0, 4000).c_str()));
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
