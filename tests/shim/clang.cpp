// Stands before the Clang plugin. SHIM_HOST_CPU is the processor that it reports. With SHIM_GATE, a
// compilation makes the file GATE.reached, and then waits until there is a file GATE.open.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "cpu/clang/plugin.hpp"

namespace {

using stencilc::plugin::Api;

const Api& real() {
  static const Api* const api =
      reinterpret_cast<const Api* (*)()>(dlsym(dlopen(CLANG_PLUGIN, RTLD_NOW), stencilc::plugin::kEntry))();
  return *api;
}

bool compile(const char* source, const char* const* arguments, std::size_t count,
             stencilc::plugin::Sink out) {
  if (const char* const given = secure_getenv("SHIM_GATE")) {
    const std::string gate = given;
    std::ofstream(gate + ".reached").close();
    while (access((gate + ".open").c_str(), F_OK) != 0) usleep(10'000);
  }
  return real().compile(source, arguments, count, out);
}

}  // namespace

extern "C" const Api* stencilc_clang_plugin() {
  static Api api = real();
  api.compile = compile;
  if (const char* const cpu = secure_getenv("SHIM_HOST_CPU")) api.host_cpu = cpu;
  return &api;
}
