#include "analysis/layer_groups.hpp"

#include <fmt/format.h>

namespace stencilc::analysis {

std::vector<int> layer_groups(const ir::Program& program, const Regions& regions) {
  const auto holds_scale = [](const ir::Assignment& line) {
    const std::string& model = line.field->options.like;
    return !model.empty() && line.field->name.starts_with(fmt::format("{}'{}", model, kHeldScale));
  };
  if (std::ranges::none_of(program.assignments, holds_scale)) return regions.group;
  ir::Program apart = program;
  std::erase_if(apart.assignments, holds_scale);
  return find_footprints(apart).group;
}

}  // namespace stencilc::analysis
