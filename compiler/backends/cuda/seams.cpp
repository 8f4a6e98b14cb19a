// Before:  a single step goes to a spare array, which is then copied home.
// After:   it goes in place, but for the cells that other blocks read, and only those are copied home.
#include <fmt/format.h>

#include <bit>

#include "analysis/bounds.hpp"
#include "backends/cuda/cuda.hpp"
#include "codegen/render.hpp"

namespace stencilc::backends::cuda {
namespace {

/// A tile has this many times the rows of its seams, unless that would leave multiprocessors idle.
constexpr std::int64_t kRowsPerSeamRow = 16;
constexpr std::int64_t kLeastBlocksPerCore = 4;

/// Whether the stage is the only one to write the field's next values, and the last to use its old ones.
bool may_overwrite(const plan::Request& request, int stage, int field) {
  for (int other = 0; other < std::ssize(request.staged.stages); ++other) {
    const passes::Stage& own = request.staged.stages[other];
    const bool uses = std::ranges::count(own.reads, field, &analysis::Read::field) > 0 ||
                      std::ranges::count(own.touches, field, &analysis::Touch::field) > 0;
    if ((other > stage && uses) ||
        (other != stage && std::ranges::count(own.stores, field, &passes::Store::field) > 0))
      return false;
  }
  return !request.is_off_grid(field) && !request.staged.regions.may_fail();
}

/// Shapes the tiles and the block. False if the stencil reaches too far for them.
bool fit_seams(const plan::Request& request, const plan::Machine& machine, const analysis::Margin& reach,
               plan::Sweep& sweep, plan::Seams& seams) {
  const int rank = sweep.order.size();
  const int x = rank - 1;
  Dims counts;
  for (const std::int64_t entry : sweep.order) {
    const int axis = static_cast<int>(entry);
    counts.push_back(sweep.cells.box.count(axis));
    seams.width.push_back(std::max(reach.low[axis], reach.high[axis]));
    for (const auto& [field, component] : seams.components) {
      // A mirror on the last cell reaches one further.
      const Sides<Border>& sides = request.field(field).borders[axis];
      if (seams.width.back() > 0 &&
          (sides.low.mode == BorderMode::reflect || sides.high.mode == BorderMode::reflect))
        seams.width[seams.width.size() - 1] = std::max(reach.low[axis], reach.high[axis]) + 1;
    }
  }
  // A turn's rows are stored once the next has loaded, so no read may go back further.
  constexpr std::int64_t kMostRows = 4;
  if (request.schedule.rows == 0)
    sweep.rows = static_cast<int>(std::min(
        {std::max<std::int64_t>(seams.width[sweep.row_axis], 1), kMostRows, counts[sweep.row_axis]}));
  if (seams.width[sweep.row_axis] > sweep.rows) return false;
  seams.width[x] = plan::round_up(seams.width[x], std::max(kSector / 4, sweep.lanes));
  const bool has_y = sweep.row_axis < x - 1 && seams.width[x - 1] > 0;
  const auto threads = static_cast<std::int64_t>(
      std::bit_ceil<std::uint64_t>(plan::ceil_div(counts[x] + sweep.lanes - 1, sweep.lanes)));
  sweep.block = {std::clamp<std::int64_t>(threads, kWarp, has_y ? 64 : 256)};
  if (has_y) sweep.block.y = 512 / sweep.block.x;
  seams.tile = Dims::filled(rank, 1);
  seams.tile[x] = sweep.block.x * sweep.lanes;
  seams.tile[x - 1] = sweep.block.y;
  std::int64_t columns = 1;
  for (int axis = 0; axis < rank; ++axis)
    columns *= axis == sweep.row_axis ? 1 : plan::ceil_div(counts[axis], seams.tile[axis]);
  const std::int64_t rows =
      std::min(2 * kRowsPerSeamRow * seams.width[sweep.row_axis],
               static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(
                   counts[sweep.row_axis] * columns / (kLeastBlocksPerCore * machine.cores))));
  seams.tile[sweep.row_axis] =
      plan::round_up(std::clamp<std::int64_t>(request.schedule.chunk != 0 ? request.schedule.chunk : rows, 1,
                                              counts[sweep.row_axis]),
                     sweep.rows);
  return true;
}

double seam_share(const plan::Seams& seams) {
  double rest = 1;
  for (int axis = 0; axis < seams.tile.size(); ++axis)
    rest *=
        std::max(1 - 2 * static_cast<double>(seams.width[axis]) / static_cast<double>(seams.tile[axis]), 0.0);
  return 1 - rest;
}

}  // namespace

double copy_cycles(const plan::Request& request, const plan::Machine& machine, const plan::Slot& slot) {
  return machine.launch_cycles + 2.0 * static_cast<double>(slot.form.shape.product()) *
                                     size_of(request.options(slot.field).type) /
                                     (machine.memory().bytes_per_cycle * machine.cores);
}

void avoid_copies(const plan::Request& request, const plan::Machine& machine, plan::Plan& plan) {
  // Blocks that wait for each other run below the rate of those that do not.
  constexpr double kBarrierCost = 0.1;
  std::vector<plan::Rotation>& rotations = plan.buffers.rotations;
  for (auto group = plan.groups.begin(); group != plan.groups.end(); ++group) {
    const auto* plain = std::get_if<plan::Sweep>(&group->traversal);
    if (plain == nullptr || !plain->cells.dense() || plain->cells.box.empty() || plain->order.size() < 2 ||
        plain->folds || request.staged.stages[group->first].pushes() || !request.staged.uniform ||
        request.staged.program.extra_faces(plain->order.size()) != Dims::filled(plain->order.size(), 0) ||
        request.schedule.block)
      continue;
    plan::Sweep sweep = *plain;
    sweep.shared_cells = 0;
    sweep.all_registers = false;
    plan::Seams seams{sweep.assignment, sweep.order, {}, {}, {}, sweep.lanes, sweep.wide_offsets};
    analysis::Margin reach = analysis::Margin::none(sweep.order.size());
    std::set<int> fields;
    for (const passes::Store& store : sweep.stores) {
      const auto& reads = request.staged.stages[group->first].reads;
      if (plan.buffers.destination[store.field] == store.field ||
          !may_overwrite(request, group->first, store.field) ||
          std::ranges::count(reads, store.field, &analysis::Read::field) == 0)
        continue;
      seams.components.emplace_back(store.field, store.component);
      fields.insert(store.field);
      for (const analysis::Read& read : reads) {
        if (read.field == store.field)
          cover(reach, reach_of(read, analysis::Margin::none(sweep.order.size())));
      }
    }
    if (fields.empty() || !fit_seams(request, machine, reach, sweep, seams)) continue;
    double copies = 0;
    for (const int field : fields) copies += copy_cycles(request, machine, plan.buffers.slots[field]);
    const double rest = machine.launch_cycles + 2 * seam_share(seams) * copies;
    if (rest + kBarrierCost * group->estimate.cycles >= copies) continue;
    std::erase_if(rotations,
                  [&](const plan::Rotation& rotation) { return fields.contains(rotation.slots[0]); });
    sweep.seams = seams;
    group->traversal = std::move(sweep);
    group->estimate.cycles *= 1 + kBarrierCost;
    group = plan.groups.insert(group + 1, {group->first, group->last, std::move(seams), {.cycles = rest}});
  }
}

std::string tiles_text(const plan::Seams& seams) {
  return codegen::render("cuda/seam_tiles.in",
                         {{"tile", codegen::listed(seams.tile)}, {"width", codegen::listed(seams.width)}});
}

void place_tiles(const plan::Sweep& sweep, KernelLaunch& launch) {
  std::int64_t tiles = 1;
  for (int i = 0; i < sweep.order.size(); ++i) {
    const int axis = static_cast<int>(sweep.order[i]);
    const std::int64_t before = i + 1 == sweep.order.size() ? sweep.cells.box.low[axis] % sweep.lanes : 0;
    tiles *= plan::ceil_div(before + sweep.cells.box.count(axis), sweep.seams->tile[i]);
  }
  launch.geometry = {sweep.block, {tiles}};
  launch.sweep.reset();
}

codegen::Kernel print_seams(const plan::Request& request, const plan::Buffers& buffers,
                            const plan::Seams& seams, int number) {
  constexpr std::int64_t kThreads = 256;
  const analysis::Box& box = request.problem.cells[seams.assignment].box;
  const std::int64_t row = box.count(static_cast<int>(seams.order.back()));
  const auto across = std::clamp(static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(row / 64)),
                                 std::int64_t{kWarp}, kThreads);
  codegen::Kernel kernel{
      {.entry = fmt::format("sc_seams{}", number),
       .order = seams.order,
       .assignments = {seams.assignment},
       .lanes = seams.lanes,
       .geometry = {{across, kThreads / across}, {plan::ceil_div(box.cells() / row, kThreads / across)}},
       .kind = "seams",
       .description = "the cells that tiles share are copied home"}};
  codegen::Sources sources(buffers, kernel.launch.slots);
  std::vector<int> parts;
  for (const auto& [field, component] : seams.components) {
    const auto has_pairs = [&](int slot) {
      return pack_of_pairs(request, buffers, slot, static_cast<int>(seams.order.back())) > 0;
    };
    const bool whole = has_pairs(field) && has_pairs(buffers.destination[field]) &&
                       std::ranges::count(seams.components, std::pair(field, 1 - component)) > 0;
    if (whole && component == 1) continue;
    parts.push_back(whole ? 2 : 1);
    sources.find(buffers.destination[field], component);
    sources.find(field, component);
  }
  kernel.text = kernel_head(request, kernel.launch, sources.all(), "") +
                codegen::render("cuda/seams.in", {{"tiles", tiles_text(seams)},
                                                  {"parts", codegen::listed(parts)},
                                                  {"index", std::string(seams.wide_offsets ? "i64" : "i32")},
                                                  {"linkage", codegen::linkage(request)},
                                                  {"entry", kernel.launch.entry}});
  return kernel;
}

}  // namespace stencilc::backends::cuda
