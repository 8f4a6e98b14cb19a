// Writes snapshots out as blocks:
//
//   record(movie, e, every=4)  =>  each i, j in u { if step % 4 == 0 { movie.at(step // 4, i, j) = e } }
#include "analysis/regions.hpp"
#include "passes/canonical.hpp"
#include "passes/views.hpp"

namespace stencilc::passes {
namespace {

std::vector<Range> inside_rim(const ir::Snapshot& snapshot) {
  const Field grid(snapshot.grid);
  std::vector<Range> ranges;
  for (int axis = 0; axis < grid.options().rank; ++axis) {
    const auto [low, high] = snapshot.rim[axis];
    const Expr stop = grid.origin(axis) + grid.extent(axis);
    ranges.push_back(
        {low == 0 ? grid.origin(axis) : grid.origin(axis) + low, high == 0 ? stop : stop - high});
  }
  return ranges;
}

}  // namespace

void snapshots(ir::Program& program, Math /*math*/) {
  expand_lines(program, [&](const ir::Assignment& line, std::vector<ir::Assignment>& out) {
    if (!line.snapshot) return out.push_back(line);
    ir::Snapshot snapshot = *line.snapshot;
    if (ir::is_strip(*snapshot.grid))
      snapshot.grid = program.field(program.field(snapshot.grid->name).grid).decl;
    snapshot.rim.resize(snapshot.grid->options.rank);
    std::vector<Expr> place{floor_div(step(), snapshot.every)};
    for (int axis = 0; axis < snapshot.grid->options.rank; ++axis) place.push_back(index(axis));
    const Expr element = Field(snapshot.movie).at(place);
    const ir::Action store{
        .kind = ir::Action::Kind::store,
        .target = (line.component.empty() ? element : element.component(line.component)).node(),
        .values = {line.value},
        .where = line.where};
    const ir::Action branch{.kind = ir::Action::Kind::branch,
                            .values = {(step() % snapshot.every == 0).node()},
                            .body = {store},
                            .where = line.where};
    out.push_back(program.make_block({{branch}, {snapshot.grid}}, inside_rim(snapshot), line.where));
    out.back().snapshot = snapshot;
  });
}

std::shared_ptr<const Region> inside(const std::vector<Sides<std::int64_t>>& rim) {
  Region region;
  for (const auto [low, high] : rim)
    region.slices.push_back({Expr(low), high == 0 ? std::nullopt : std::optional(Expr(-high))});
  return std::make_shared<const Region>(std::move(region));
}

void rims(ir::Program& program, Math /*math*/) {
  for (std::size_t i = 0; i < program.assignments.size(); ++i) {
    ir::Assignment& line = program.assignments[i];
    if (!line.snapshot) continue;
    ir::Snapshot& snapshot = *line.snapshot;
    // Both parts of a complex value get the cells at which both can be read.
    ir::Assignment& other = program.assignments[imaginary_part_of(program, i)];
    std::vector<analysis::Read> reads = analysis::find_checked_gathers(program, line);
    if (&other != &line)
      std::ranges::copy(analysis::find_checked_gathers(program, other), std::back_inserter(reads));
    for (const analysis::Read& read : reads) {
      const ir::ProgramField& field = program.fields[read.field];
      for (int own = 0; own < field.decl->options.rank; ++own) {
        const int axis = ir::grid_axis(*field.decl, own);
        auto& [low, high] = snapshot.rim[axis];
        if (field.borders[own].low.mode == BorderMode::none) low = std::max(low, -read.low[axis]);
        const std::int64_t shorter =
            program.field(snapshot.grid->name).extra_faces()[axis] - field.extra_faces()[own];
        if (field.borders[own].high.mode == BorderMode::none)
          high = std::max(high, read.high[axis] + shorter);
      }
    }
    other.snapshot->rim = snapshot.rim;
    line.region = program.make_block({}, inside_rim(snapshot), line.where).region;
  }
}

}  // namespace stencilc::passes
