#include "passes/canonical.hpp"

#include <array>

#include "analysis/regions.hpp"

namespace stencilc::passes {

std::span<const Pass> canonical_passes() {
  static constexpr std::array<Pass, 4> kPasses = {{
      {"versions", versions},  // First, while each let still stands where it was written.
      {"shifts", shifts},      // Before types, so that each term of a sum is typed as it is read.
      {"types", types},        // Zero terms go here, after they have had their say in the types.
      {"contract", contract},  // Last, and before temps are fused, so that no schedule moves a rounding.
  }};
  return kPasses;
}

ir::Program canonical(const ir::Program& program, Math math) {
  ir::Program result = program;
  for (const Pass& pass : canonical_passes()) pass.run(result, math);
  return result;
}

void check(const ir::Program& program) { analysis::infer_regions(canonical(program, Math::exact)); }

bool reads_initial(const ir::Program& program, std::string_view field) {
  for (const auto& footprint : analysis::find_footprints(canonical(program, Math::exact)).footprints) {
    for (const analysis::Read& read : footprint.reads) {
      if (read.version == 0 && program.fields[read.field].decl->name == field) return true;
    }
  }
  return false;
}

}  // namespace stencilc::passes
