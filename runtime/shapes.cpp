#include "stencilc/shapes.hpp"

#include "bind/faces.hpp"
#include "kernel_state.hpp"

namespace stencilc {

std::map<std::string, FieldRole> field_roles(const Kernel& kernel) {
  const runtime::Compiled& compiled = *kernel.state().compiled;
  const ir::Program& program = compiled.canonical;
  const std::vector<int>& group = compiled.regions.group;
  // Fields that meet in statements have one shape, and so one role.
  std::map<int, FieldRole> of_group;
  for (int field = 0; field < std::ssize(group); ++field) {
    const bool alone = runtime::is_table(program, compiled.regions, field);
    of_group[group[field]] = alone ? FieldRole::table : FieldRole::grid;
  }
  for (const auto& series : runtime::find_series(program)) {
    if (FieldRole& role = of_group[group[series.field]]; role == FieldRole::table) role = FieldRole::series;
  }
  const auto group_of = [&](const std::string& name) { return group[program.field_index(name)]; };
  for (std::size_t i = 0; i < program.assignments.size(); ++i) {
    const ir::Assignment& line = program.assignments[i];
    const auto mark = [&](int list, int grid) {
      if (list != grid) of_group[list] = FieldRole::list;
    };
    if (line.points) mark(group_of(line.points->positions->name), group_of(line.points->grid->name));
    if (line.region && line.region->cells)
      mark(group_of(line.region->cells->name()), group[compiled.regions.footprints[i].field]);
  }
  std::map<std::string, FieldRole> roles;
  for (const Field& field : kernel.program().fields()) roles[field.name()] = of_group[group_of(field.name())];
  return roles;
}

std::map<std::string, Dims> assumed_shapes(const Kernel& kernel, const Dims& shape, std::int64_t steps,
                                           const Arguments& given) {
  runtime::check_steps(steps);
  const runtime::Compiled& compiled = *kernel.state().compiled;
  const runtime::Binding binding =
      runtime::imagine_arguments(compiled.canonical, compiled.regions,
                                 {.shape = shape, .steps = steps, .given = given, .least_rows = 0});
  std::map<std::string, Dims> shapes;
  for (const Field& field : kernel.program().fields()) {
    const int index = compiled.canonical.field_index(field.name());
    shapes[field.name()] = sum_of(binding.arrays[index].view.shape().sub(0, field.options().rank),
                                  compiled.canonical.fields[index].repeated_faces());
  }
  return shapes;
}

}  // namespace stencilc
