#pragma once

#include <array>
#include <span>

#include "codegen/render.hpp"
#include "ir/op.hpp"
#include "stencilc/target.hpp"
#include "stencilc/type.hpp"

/// All that the planner, the printer and the runtime know of a kind of CPU. Each architecture has a file here
/// that fills these in, and a folder in templates/cpu with the code that names its instructions.
namespace stencilc::backends::cpu {

/// Which loads and stores can leave out some of their lanes.
enum class Masks : std::uint8_t {
  none,   ///< Borders and short rows go through buffers.
  words,  ///< Loads of whole registers, in lanes of 4 or 8 bytes.
  all,    ///< Any load or store. A register is a cache line.
};

/// What a core sustains in a cycle, in whole registers.
struct Rates {
  double instructions = 0;
  double loads = 0;
};

struct InstructionSet {
  Simd simd;
  /// The least processor that has it, and the features that tell whether another has.
  std::string_view baseline;
  std::array<std::string_view, 2> features;
  int vector_bytes = 0;
  int registers = 0;
  Masks masks = Masks::none;
  /// Whether a store can be told to bypass the cache.
  bool streaming_stores = false;
  Rates rates;
  /// For `clang -cc1`, if it is not empty.
  std::string_view flag;
};

/// A core that is known by name. Others get their instruction set's rates.
struct Core {
  std::string_view name;
  /// The number by which it identifies itself.
  std::uint32_t id = 0;
  Rates rates;
  /// As in `Target`, for where the system does not say, and for compiling on another architecture.
  std::array<std::int64_t, 3> cache_bytes;
};

struct Architecture {
  /// It also names the least processor.
  std::string_view name;
  std::string_view triple;
  /// In templates/cpu.
  std::string_view folder;
  /// From the narrowest.
  std::span<const InstructionSet> sets;
  std::span<const Core> cores;
  /// How the names of the features that kernels use begin.
  std::span<const std::string_view> features;
  /// For `clang -cc1`.
  std::span<const std::string_view> flags;
  /// The flags fix the instructions, and a processor's name only says how to schedule them.
  bool names_only_tune = false;
  /// A routine that libmvec lacks where it has only the first few, or nothing if libmvec is not used.
  const char* newer_routine = nullptr;
  /// What its `function.in` needs in order to call the vector form of a math function.
  codegen::Substitutions (*routine)(const InstructionSet& set, const ir::OpInfo& function, Type type);
};

extern const Architecture kX86;
extern const Architecture kAarch64;
inline constexpr std::array kArchitectures = {&kX86, &kAarch64};

/// For `Simd::detect`, these give the first of all.
const Architecture& architecture_of(Simd simd);
const InstructionSet& instruction_set(Simd simd);

/// Null if there is none of that name.
const Core* find_core(Simd simd, std::string_view name);

/// One of the architecture's own templates.
std::string render_for(Simd simd, std::string_view name, const codegen::Substitutions& values = {});

}  // namespace stencilc::backends::cpu
