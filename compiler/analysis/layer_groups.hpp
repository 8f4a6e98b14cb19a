#pragma once

#include "analysis/regions.hpp"

namespace stencilc::analysis {

/// The role of the temp that keeps an injection's scale until the end of the step.
inline constexpr std::string_view kHeldScale = "scale";

/// For each field, the first of those that it shares its ghost layers with. These are the groups of
/// `regions`, except that a held scale joins no fields, since the injection that it stands for joins none.
std::vector<int> layer_groups(const ir::Program& program, const Regions& regions);

}  // namespace stencilc::analysis
