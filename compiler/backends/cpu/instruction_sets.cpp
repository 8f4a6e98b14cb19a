#include "backends/cpu/instruction_sets.hpp"

#include <algorithm>

namespace stencilc::backends::cpu {

const Architecture& architecture_of(Simd simd) {
  for (const Architecture* architecture : kArchitectures) {
    if (std::ranges::count(architecture->sets, simd, &InstructionSet::simd) > 0) return *architecture;
  }
  return *kArchitectures.front();
}

const InstructionSet& instruction_set(Simd simd) {
  const std::span<const InstructionSet> sets = architecture_of(simd).sets;
  const auto found = std::ranges::find(sets, simd, &InstructionSet::simd);
  return found != sets.end() ? *found : sets.front();
}

const Core* find_core(Simd simd, std::string_view name) {
  const std::span<const Core> cores = architecture_of(simd).cores;
  const auto found = std::ranges::find(cores, name, &Core::name);
  return found != cores.end() ? &*found : nullptr;
}

std::string render_for(Simd simd, std::string_view name, const codegen::Substitutions& values) {
  return codegen::render(fmt::format("cpu/{}/{}", architecture_of(simd).folder, name), values);
}

}  // namespace stencilc::backends::cpu
