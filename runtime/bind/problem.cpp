#include "bind/problem.hpp"

#include <bit>
#include <cmath>

#include "bind/faces.hpp"
#include "ir/shapes.hpp"
#include "plan/each.hpp"

namespace stencilc::runtime {
namespace {

/// Loads and stores that are worth waking another thread for.
constexpr std::int64_t kWorkPerThread = 50'000;

/// A guess at the loads and stores of one cell.
double accesses_of(const ir::Assignment& line, const analysis::Footprint& footprint) {
  auto accesses = static_cast<double>(1 + footprint.touches.size());
  for (const analysis::Read& read : footprint.reads) accesses += static_cast<double>(read.offsets.size());
  if (line.block)
    ir::visit(line.block->actions, [&](const ir::Action&, int loops) { accesses += std::pow(16, loops); });
  return accesses;
}

}  // namespace

plan::Problem problem_of(const passes::Staged& staged, const Binding& binding, int most_threads) {
  const std::vector<analysis::Footprint>& footprints = staged.regions.footprints;
  plan::Problem problem;
  for (int field = 0; field < std::ssize(binding.arrays); ++field) {
    const PlacedArray& array = binding.arrays[field];
    const auto address = reinterpret_cast<std::uintptr_t>(array.view.data());
    const plan::ArrayForm form{array.view.shape(), array.view.strides(), array.origin,
                               1 << std::countr_zero(address | 16)};
    const auto at_cells = [&](const analysis::Footprint& own) {
      return own.field == field || std::ranges::count(own.reads, field, &analysis::Read::field) > 0;
    };
    const bool indexed_only = staged.regions.touched(field) &&
                              !staged.program.fields[field].decl->options.temp &&
                              std::ranges::none_of(footprints, at_cells);
    problem.arrays.push_back(indexed_only ? plan::coarse(form) : form);
  }
  double work = 0;
  for (std::size_t i = 0; i < binding.cells.size(); ++i) {
    const plan::CellsForm form = binding.cells[i].form();
    problem.cells.push_back(footprints[i].block ? plan::coarse(form) : form);
    work += static_cast<double>(form.listed ? 64 * *form.listed : form.box.cells()) *
            accesses_of(staged.program.assignments[i], footprints[i]);
  }
  work /= static_cast<double>(std::max<std::size_t>(staged.stages.size(), 1));
  problem.threads = static_cast<int>(std::clamp<double>(work / kWorkPerThread, 1, most_threads));
  return problem;
}

bool is_uniform(const ir::Program& canonical, const analysis::Regions& regions, const Binding& binding) {
  std::array<std::optional<Dims>, kMaxRank + 1> shapes;
  const auto conforms = [&](int field) {
    if (ir::is_strip(*canonical.fields[field].decl)) field = analysis::grid_field(canonical, regions, field);
    const FieldOptions& options = canonical.fields[field].decl->options;
    if (options.temp && options.shape.empty()) return true;
    const ir::ProgramField& own = canonical.fields[field];
    const Dims shape =
        binding.window && binding.window->fields.contains(own.decl->name) ? binding.window->shape
        : options.temp
            ? sum_of(options.shape, face_counts(*own.decl), -1)
            : sum_of(binding.arrays[field].view.shape().sub(0, options.rank), own.extra_faces(), -1);
    std::optional<Dims>& known = shapes.at(options.rank);
    if (!known) known = shape;
    return known == shape && (options.temp || binding.arrays[field].origin == Dims::filled(options.rank, 0));
  };
  // Passes take a strip to be 0 all around, so it may have no other border.
  const auto meets_border = [&](const analysis::Read& read) {
    const ir::ProgramField& field = canonical.fields[read.field];
    for (int axis = 0; ir::is_strip(*field.decl) && axis < read.low.size(); ++axis) {
      for (const Border& border : {field.borders[axis].low, field.borders[axis].high}) {
        const std::optional<double> value = border.value.number();
        if (border.mode != BorderMode::constant || value != 0 || std::signbit(*value)) return true;
      }
    }
    return false;
  };
  // Snapshots and points become stages on their grids, and their gathers become reads.
  for (std::size_t i = 0; i < canonical.assignments.size(); ++i) {
    const ir::Assignment& line = canonical.assignments[i];
    if (!line.snapshot && !line.points) continue;
    const int grid = canonical.field_index((line.snapshot ? line.snapshot->grid : line.points->grid)->name);
    const auto fits = [&](int field) {
      return regions.group[field] != regions.group[grid] || conforms(field);
    };
    if (!conforms(grid) ||
        !std::ranges::all_of(regions.footprints[i].touches, fits, &analysis::Touch::field) ||
        std::ranges::any_of(regions.footprints[i].checked, meets_border))
      return false;
  }
  return std::ranges::all_of(regions.footprints, [&](const analysis::Footprint& footprint) {
    return conforms(footprint.field) && std::ranges::none_of(footprint.reads, meets_border) &&
           std::ranges::all_of(footprint.reads, conforms, &analysis::Read::field);
  });
}

}  // namespace stencilc::runtime
