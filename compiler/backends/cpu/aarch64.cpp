// The description of 64-bit Arm. The rates are estimates from the cores' numbers of pipes, not measurements.
// Vector math comes from SLEEF, since glibc has had all of it for Arm only since 2.40.
#include <set>

#include "backends/cpu/instruction_sets.hpp"

namespace stencilc::backends::cpu {
namespace {

constexpr Rates kTwoPipes = {1.6, 1.4};
constexpr Rates kFourPipes = {3.0, 2.1};

// Arm's cores notice a run of stores to whole cache lines, and then bypass the cache without being told.
constexpr std::array<InstructionSet, 1> kArmSets = {
    {{.simd = Simd::neon, .baseline = "aarch64", .vector_bytes = 16, .registers = 32, .rates = kTwoPipes}}};

// An id is the implementer and the part number of the register MIDR_EL1. Where the chips with one core differ
// in their caches, these are the smaller ones.
constexpr std::array<Core, 5> kArmCores = {{
    {"aarch64", 0, kTwoPipes, {32 << 10, 512 << 10, 8 << 20}},
    {"neoverse-n1", 0x41'd0c, kTwoPipes, {64 << 10, 1 << 20, 32 << 20}},   // Graviton 2, Altra
    {"neoverse-v1", 0x41'd40, kFourPipes, {64 << 10, 1 << 20, 32 << 20}},  // Graviton 3
    {"neoverse-n2", 0x41'd49, kTwoPipes, {64 << 10, 1 << 20, 64 << 20}},
    {"neoverse-v2", 0x41'd4f, kFourPipes, {64 << 10, 1 << 20, 36 << 20}},  // Graviton 4, Grace
}};

// The atomic operations of Armv8.1.
constexpr std::array<std::string_view, 1> kArmFeatures = {"lse"};

// Told the real core, LLVM would also use SVE, which a virtual machine or a kernel may have switched off.
constexpr std::array<std::string_view, 5> kArmFlags = {"-target-cpu", "generic", "-target-feature", "+neon",
                                                       "-DSC_SLEEF"};

codegen::Substitutions sleef_routine(const InstructionSet& /*set*/, const ir::OpInfo& function, Type type) {
  const auto among = [&](const std::set<std::string_view>& names) { return names.contains(function.name); };
  // The error bound, in tenths of the last place.
  const int error = among({"sin", "cos", "tan", "asin", "acos", "atan", "atan2", "log"}) ? 35
                    : function.name == "erfc"                                            ? 15
                    : function.name == "hypot"                                           ? 5
                                                                                         : 10;
  // Only in the `finz` routines does no lane's result depend on the other lanes.
  return {{"symbol", fmt::format("Sleef_finz_{}{}_u{:02}advsimd", function.name,
                                 type == Type::f32 ? "f4" : "d2", error)},
          {"overflows_early", among({"exp", "expm1", "pow", "sinh", "cosh", "asinh", "acosh", "log1p"})}};
}

}  // namespace

constinit const Architecture kAarch64 = {.name = "aarch64",
                                         .triple = "aarch64-unknown-linux-gnu",
                                         .folder = "aarch64",
                                         .sets = kArmSets,
                                         .cores = kArmCores,
                                         .features = kArmFeatures,
                                         .flags = kArmFlags,
                                         .names_only_tune = true,
                                         .routine = sleef_routine};

}  // namespace stencilc::backends::cpu
