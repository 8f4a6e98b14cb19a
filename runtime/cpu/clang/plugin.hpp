#pragma once

#include <cstddef>

/// The seam between the runtime and the one library that links LLVM. Only plain types cross it.
namespace stencilc::plugin {

inline constexpr int kVersion = 2;
inline constexpr const char* kFile = "libstencilc_clang.so";
inline constexpr const char* kEntry = "stencilc_clang_plugin";

/// Where a call puts its result, or its error message.
struct Sink {
  void (*append)(void* self, const char* data, std::size_t size);
  void* self;
};

struct Api {
  int version;
  const char* toolchain;
  const char* host_cpu;
  /// Gives "+avx2,-avx512f,..." for a processor, or for this one if `cpu` is null. False if the triple's
  /// architecture has none of that name.
  bool (*features)(const char* triple, const char* cpu, Sink out);
  /// Gives an object file. The arguments are those of `clang -cc1`.
  bool (*compile)(const char* source, const char* const* arguments, std::size_t count, Sink out);
  void* (*load)(const char* object, std::size_t size, Sink error);
  void* (*symbol)(void* module, const char* name, Sink error);
  void (*unload)(void* module);
  bool (*disassemble)(const char* object, std::size_t size, Sink out);
};

bool features(const char* triple, const char* cpu, Sink out);
bool disassemble(const char* object, std::size_t size, Sink out);

}  // namespace stencilc::plugin
