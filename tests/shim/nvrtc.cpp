// Stands in for NVRTC: a "cubin" is a length and an object file for this CPU. SHIM_IN_BACKGROUND acts on the
// compilations that can be cancelled: they `fail`, or linger for so many milliseconds.
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <regex>
#include <string>

#include "cpu/clang.hpp"
#include "cpu/host.hpp"
#include "stencilc/error.hpp"

namespace {

constexpr std::string_view kDevice =
#include "device.inc"
    ;

struct Program {
  std::string source;
  std::string log;
  std::string cubin;
  int (*cancelled)(void*, void*) = nullptr;
  void* payload = nullptr;
};

/// False if the compilation is to fail.
bool linger(Program& program) {
  const char* const given = secure_getenv("SHIM_IN_BACKGROUND");
  if (program.cancelled == nullptr || given == nullptr) return true;
  if (std::string_view(given) == "fail") {
    program.log = "it was asked to fail";
    return false;
  }
  for (int left = std::stoi(given); left > 0 && program.cancelled(program.payload, nullptr) == 0; left -= 10)
    usleep(10'000);
  return program.cancelled(program.payload, nullptr) == 0;
}

/// Each kernel gets an entry that takes its argument by address, and says how large it is.
std::string with_entries(const std::string& source) {
  const std::regex kernel(R"(^extern "C" __global__ .*\b(sc_\w+)\(const __grid_constant__ ([\w:]+) .*)");
  const std::regex cooperating("sc_(columns.*|pipeline.*|in_place.*|fold.*|count|place|move|tiles)");
  std::string text(kDevice);
  std::smatch found;
  for (std::size_t at = 0, end = 0; at < source.size(); at = end + 1) {
    end = std::min(source.find('\n', at), source.size());
    const std::string line = source.substr(at, end - at);
    if (line.starts_with("extern") && std::regex_match(line, found, kernel)) {
      const bool cooperates = std::regex_match(found.str(1), cooperating);
      text +=
          found.format(
              R"(extern "C" void $1($2); extern "C" void $1_shim(const void* block) { $1(*(const $2*)block); })"
              R"( extern "C" const long $1_facts[] = {sizeof($2), )") +
          (cooperates ? "1};" : "0};");
    }
    text += line + "\n";
  }
  return text;
}

int give(const std::string& text, char* out) {
  std::ranges::copy(text, out);
  return 0;
}

}  // namespace

extern "C" {

int nvrtcVersion(int* major, int* minor) {
  *major = 99;
  *minor = 0;
  return 0;
}

int nvrtcGetNumSupportedArchs(int* count) {
  *count = 1;
  return 0;
}

int nvrtcGetSupportedArchs(int* archs) {
  *archs = 90;
  return 0;
}

int nvrtcCreateProgram(void** program, const char* source, const char*, int, const char* const*,
                       const char* const*) {
  *program = new Program{source};
  return 0;
}

int nvrtcDestroyProgram(void** program) {
  delete static_cast<Program*>(*program);
  return 0;
}

int nvrtcSetFlowCallback(void* program, int (*cancelled)(void*, void*), void* payload) {
  static_cast<Program*>(program)->cancelled = cancelled;
  static_cast<Program*>(program)->payload = payload;
  return 0;
}

int nvrtcCompileProgram(void* handle, int, const char**) {
  Program& program = *static_cast<Program*>(handle);
  if (!linger(program)) return 6;
  try {
    const stencilc::cpu::Clang& clang = stencilc::cpu::Clang::instance();
    // Unoptimised code compiles far faster. A GPU faults on a misaligned word, so this traps too.
    const auto recipe = clang.recipe({.flags = {"-O0", "-fsanitize=alignment", "-fsanitize-trap=alignment"},
                                      .target = stencilc::cpu::resolve({})});
    const std::string object = clang.compile(with_entries(program.source), recipe).bytes;
    const std::size_t size = object.size();
    program.cubin = std::string(reinterpret_cast<const char*>(&size), sizeof size) + object;
    return 0;
  } catch (const stencilc::Error& error) {
    program.log = error.what();
    return 6;
  }
}

int nvrtcGetProgramLogSize(void* program, std::size_t* size) {
  *size = static_cast<Program*>(program)->log.size();
  return 0;
}
int nvrtcGetProgramLog(void* program, char* out) { return give(static_cast<Program*>(program)->log, out); }
int nvrtcGetCUBINSize(void* program, std::size_t* size) {
  *size = static_cast<Program*>(program)->cubin.size();
  return 0;
}
int nvrtcGetCUBIN(void* program, char* out) { return give(static_cast<Program*>(program)->cubin, out); }
}
