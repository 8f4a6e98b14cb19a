// The description of x86-64. Its vector math comes from glibc's libmvec.
#include <set>

#include "backends/cpu/instruction_sets.hpp"

namespace stencilc::backends::cpu {
namespace {

constexpr std::array<InstructionSet, 3> kX86Sets = {{
    {.simd = Simd::portable,
     .baseline = "x86-64",
     .vector_bytes = 16,
     .registers = 16,
     .streaming_stores = true,
     .rates = {1.8, 1.4}},
    {.simd = Simd::avx2,
     .baseline = "x86-64-v3",
     .features = {"avx2", "fma"},
     .vector_bytes = 32,
     .registers = 16,
     .masks = Masks::words,
     .streaming_stores = true,
     .rates = {1.8, 1.4}},
    {.simd = Simd::avx512,
     .baseline = "x86-64-v4",
     .features = {"avx512f", "avx512vl"},
     .vector_bytes = 64,
     .registers = 32,
     .masks = Masks::all,
     .streaming_stores = true,
     .rates = {1.3, 1.0},
     .flag = "-mprefer-vector-width=512"},
}};

constexpr std::array<std::string_view, 13> kX86Features = {
    "avx", "sse", "ssse", "bmi", "fma", "f16c", "gfni", "xop", "tbm", "lzcnt", "popcnt", "movbe", "prfchw"};

codegen::Substitutions libmvec_routine(const InstructionSet& set, const ir::OpInfo& function, Type type) {
  // The compiler's macro for the instruction set, and its letter in the names of the routines.
  const auto [macro, letter] = set.simd == Simd::avx512 ? std::pair("__AVX512F__", 'e')
                               : set.simd == Simd::avx2 ? std::pair("__AVX2__", 'd')
                                                        : std::pair("__SSE2__", 'b');
  // The C library has had vector forms of the others only since glibc 2.35.
  const bool recent = !std::set<std::string_view>{"exp", "log", "pow", "sin", "cos"}.contains(function.name);
  return {
      {"feature", std::string(macro)},
      {"recent", recent},
      {"symbol", fmt::format("_ZGV{}N{}{}_{}{}", letter, set.vector_bytes / size_of(type),
                             function.arity == 2 ? "vv" : "v", function.name, type == Type::f32 ? "f" : "")}};
}

}  // namespace

constinit const Architecture kX86 = {.name = "x86-64",
                                     .triple = "x86_64-pc-linux-gnu",
                                     .folder = "x86",
                                     .sets = kX86Sets,
                                     .features = kX86Features,
                                     .newer_routine = "_ZGVbN2v_tanh",
                                     .routine = libmvec_routine};

}  // namespace stencilc::backends::cpu
