// Turns each assignment's domain into numbers.
#include <fmt/format.h>

#include <map>

#include "bind/binding.hpp"
#include "builders/build.hpp"
#include "ir/walk.hpp"

namespace stencilc::runtime {
namespace {

using analysis::Box;

Box empty_box(int rank) { return {Dims::filled(rank, 0), Dims::filled(rank, 0), Dims::filled(rank, 1), {}}; }

void grow(Box& hull, const Box& box) {
  if (box.empty()) return;
  const bool first = hull.empty();
  for (int axis = 0; axis < box.low.size(); ++axis) {
    hull.low[axis] = first ? box.low[axis] : std::min(hull.low[axis], box.low[axis]);
    hull.high[axis] = first ? box.high[axis] : std::max(hull.high[axis], box.high[axis]);
  }
}

Box box_of(const PlacedArray& array) {
  Box box{array.origin, array.origin, Dims::filled(array.origin.size(), 1), {}};
  for (int axis = 0; axis < box.low.size(); ++axis) box.high[axis] += array.view.shape()[axis];
  return box;
}

/// `measure` gives the sizes and the origins of arrays, which only the ranges of blocks ask for.
std::int64_t bound_value(const Expr& bound, const ir::Program& program, const Binding& binding,
                         const std::function<std::int64_t(const ir::Node&)>& measure = {}) {
  ir::Rewriter substitute([&](const ir::NodeRef& node, const std::vector<ir::NodeRef>& args) {
    if (node->array) return Expr(measure(*node)).node();
    if (node->param) {
      const auto value = static_cast<std::int64_t>(parameter_bits(program, binding, *node, Type::i64));
      const bool huge = value < 0 && node->param->options.type == Type::u64;
      return Expr(huge ? INT64_MAX : value).node();
    }
    return args.empty() ? node : ir::apply(node->op, {args.begin(), args.end()}).node();
  });
  return std::clamp(substitute(bound.node())->number->to_int().value_or(kFarthest), -kFarthest, kFarthest);
}

class Placer {
 public:
  Placer(const ir::Program& program, const analysis::Regions& regions, Binding& binding)
      : program_(program), regions_(regions), binding_(binding) {}

  /// Backwards, since a temp's cells follow from those of its readers.
  void place() {
    for (int field = 0; field < std::ssize(program_.fields); ++field) {
      nominal_.push_back(nominal(field));
      hulls_.push_back(empty_box(nominal_.back().low.size()));
    }
    binding_.cells.resize(regions_.footprints.size());
    analysis::walk_backwards(program_, needed_, [&](std::size_t i) {
      const analysis::Footprint& own = regions_.footprints[i];
      binding_.cells[i] = own.block ? ranges_of(program_.assignments[i]) : cells_of(i);
      if (binding_.window) fit_to_window(program_.assignments[i], own, binding_.cells[i]);
      if (!own.block) note_needs(own, binding_.cells[i].box);
    });
    for (std::size_t field = 0; field < program_.fields.size(); ++field) {
      const FieldOptions& options = program_.fields[field].decl->options;
      if (!options.temp) continue;
      const Box hull = with_borders(hulls_[field], static_cast<int>(field));
      binding_.arrays[field] = {View(nullptr, options.type, shape_of(hull).concat(options.components)),
                                hull.low};
    }
  }

 private:
  static Dims shape_of(const Box& box) {
    Dims shape;
    for (int axis = 0; axis < box.low.size(); ++axis) shape.push_back(box.high[axis] - box.low[axis]);
    return shape;
  }

  [[nodiscard]] const std::string& name_of(int field) const {
    return shown_name(*program_.fields[field].decl);
  }

  [[nodiscard]] bool in_window(int field) const {
    const ir::FieldDecl& decl = *program_.fields[field].decl;
    if (!binding_.window || decl.options.rank != binding_.window->shape.size()) return false;
    if (const std::string& grid = program_.fields[field].grid; !grid.empty())
      return in_window(program_.field_index(grid));
    return decl.options.temp ? decl.options.shape.empty() : binding_.window->fields.contains(decl.name);
  }

  /// The cells that regions and their bounds speak of.
  [[nodiscard]] Box whole(int field) const {
    Box box = nominal_[field];
    if (in_window(field)) box.high = binding_.window->entries(program_.fields[field].extra_faces()).high;
    return box;
  }

  [[nodiscard]] bool is_ordered(int field) const {
    return std::ranges::any_of(regions_.footprints, [&](const analysis::Footprint& own) {
      return own.ordered && own.field == field;
    });
  }

  void fit_to_window(const ir::Assignment& line, const analysis::Footprint& own, Cells& cells) const {
    const GridWindow& window = *binding_.window;
    const int rank = window.shape.size();
    if (line.points || (line.block && line.block->is_scalar())) return;
    if (!line.block) cells.extent = window.in_arrays(window.entries(Dims::filled(rank, 0))).shape();
    if (own.domain.derived) return;
    if (cells.list) {
      const std::vector<std::int64_t> all = std::move(*cells.list);
      // The cells of points have been chosen for the window.
      const bool clipped =
          std::ranges::count(program_.point_lists, line.region->cells->name(), &ir::PointList::cells) == 0;
      std::vector<Dims> held;
      for (std::size_t at = 0; at < all.size(); at += rank) {
        if (const std::optional<Dims> cell = window.in_arrays(Dims(std::span(&all[at], rank)), clipped))
          held.push_back(*cell);
      }
      return set_list(held, cells);
    }
    // All windows share a movie, so each writes only the cells that it gets right.
    const bool films = line.snapshot || line.field->view;
    if (films) {
      const Brick own_cells = window.wanted.within({cells.box.low, cells.box.high});
      std::tie(cells.box.low, cells.box.high) = std::tie(own_cells.low, own_cells.high);
    }
    cells.unclipped = window.in_arrays(cells.box, false);
    // If it is left empty, it still spans the other axes, as a pipeline needs where they wrap.
    cells.box = window.in_arrays(cells.box, !line.block && !films);
  }

  [[nodiscard]] Box nominal(int field) const {
    Box box = array_cells(program_, regions_, binding_, field);
    if (!in_window(field)) return box;
    box.low = Dims::filled(box.low.size(), 0);
    box.high =
        binding_.window->in_arrays(binding_.window->entries(program_.fields[field].extra_faces())).shape();
    return box;
  }

  [[nodiscard]] Box with_borders(Box box, int field) const {
    // A state's value is loaded into its array even if this part of a program does not use it.
    if (regions_.touched(field) || program_.fields[field].decl->state) return nominal_[field];
    if (box.empty()) return box;
    for (int axis = 0; axis < box.low.size(); ++axis) {
      if (!analysis::has_border(program_.fields[field].borders[axis])) continue;
      box.low[axis] = nominal_[field].low[axis];
      box.high[axis] = nominal_[field].high[axis];
    }
    return box;
  }

  Box& needed(int field, int component, int version) {
    if (program_.fields[field].decl->is_layer) component = 0;
    return needed_.try_emplace({field, component, version}, empty_box(nominal_[field].low.size()))
        .first->second;
  }

  void note_needs(const analysis::Footprint& own, const Box& box) {
    if (const ir::FieldDecl& target = *program_.fields[own.field].decl; target.options.temp && !target.fold) {
      grow(hulls_[own.field], box);
      if (!own.domain.derived || own.ordered) {
        grow(needed(own.field, own.component, own.version),
             needed(own.field, own.component, own.version + 1));
      }
    }
    if (box.empty()) return;
    for (const analysis::Read& read : own.reads) {
      if (!program_.fields[read.field].decl->options.temp) continue;
      Box reached = box;
      for (int axis = 0; axis < box.low.size(); ++axis) {
        reached.low[axis] += read.low[axis];
        reached.high[axis] += read.high[axis];
      }
      grow(needed(read.field, read.component, read.version), reached);
      // So that a plane that was never written gets its own message.
      if (is_ordered(read.field)) grow(hulls_[read.field], reached);
    }
  }

  /// A tape and a row of a movie leave a rim out. Unlike a user's slice, that may be thicker than the array.
  [[nodiscard]] bool is_all_rim(int field, const Region& region, const Box& array) const {
    const ir::FieldDecl& decl = *program_.fields[field].decl;
    if (!decl.view && decl.name.find("'taped") == std::string::npos) return false;
    const auto number = [](const std::optional<Expr>& bound) {
      return bound ? bound->number().value_or(0) : 0;
    };
    for (int axis = 0; axis < array.low.size(); ++axis) {
      const Slice& slice = region.slices[axis];
      if (array.low[axis] == 0 &&
          std::max(number(slice.start), -number(slice.stop)) > static_cast<double>(array.count(axis)))
        return true;
    }
    return false;
  }

  Cells cells_of(std::size_t assignment) {
    const analysis::Footprint& own = regions_.footprints[assignment];
    const Box array = whole(own.field);
    Cells cells{array, std::nullopt, shape_of(array)};
    for (int axis = 0; axis < array.low.size(); ++axis) cells.extent[axis] -= own.domain.faces[axis];
    const Region* region = own.domain.region.get();
    if (own.domain.derived) {
      cells.box = with_borders(needed(own.field, own.component, own.version + 1), own.field);
      if (const int axis = own.domain.axis; axis >= 0 && !cells.box.empty()) {
        cells.box.low[axis] = array.low[axis] + own.domain.ghost.low[axis];
        cells.box.high[axis] = array.high[axis] - own.domain.ghost.high[axis];
      }
    } else if (region == nullptr) {
      for (int axis = 0; axis < array.low.size(); ++axis) {
        cells.box.low[axis] += own.domain.ghost.low[axis];
        cells.box.high[axis] -= own.domain.ghost.high[axis];
      }
    } else if (region->cells) {
      read_list(region->cells->name(), assignment, cells);
    } else if (is_all_rim(own.field, *region, array)) {
      cells.box = empty_box(array.low.size());
    } else {
      cells.box = box_within(region->slices, array, name_of(own.field), program_, binding_);
      cells.box.parity = region->parity;
    }
    if (!own.domain.within.empty())
      clip(box_within(own.domain.within, array, name_of(own.field), program_, binding_), cells);
    if (own.domain.planes != ir::Planes::all && !cells.box.empty()) pick_planes(own.domain, cells.box);
    // The steps and the parity stay, since source for any size is planned on bounds that may give no cells.
    if (cells.box.empty()) cells.box.low = cells.box.high = Dims::filled(array.low.size(), 0);
    return cells;
  }

  static void pick_planes(const analysis::Domain& domain, Box& box) {
    using enum ir::Planes;
    std::int64_t& low = box.low[domain.axis];
    std::int64_t& high = box.high[domain.axis];
    if (domain.planes == first) high = low + 1;
    if (domain.planes == last) low = high - 1;
    if (domain.planes == but_first) ++low;
    if (domain.planes == but_last) --high;
  }

  [[nodiscard]] Cells ranges_of(const ir::Assignment& block) const {
    const int rank = block.field->options.rank;
    Box box = empty_box(rank);
    double cells = 1;
    for (int axis = 0; axis < rank; ++axis) {
      box.low[axis] = evaluate(*block.region->slices[axis].start);
      box.high[axis] = std::max(box.low[axis], evaluate(*block.region->slices[axis].stop));
      cells *= static_cast<double>(box.count(axis));
    }
    if (cells > 0x1p50)
      throw ArgumentError(
          ir::describe(block.where, fmt::format("this block would run at {:g} cells", cells)));
    return {cells == 0 ? empty_box(rank) : box, std::nullopt, shape_of(box)};
  }

  [[nodiscard]] std::int64_t evaluate(const Expr& bound) const {
    return bound_value(bound, program_, binding_, [&](const ir::Node& asked) {
      const int field = program_.field_index(asked.array->name);
      const Box array = ir::is_strip(*asked.array) ? box_of(binding_.arrays[field]) : whole(field);
      return asked.op == ir::Op::size ? array.count(asked.axis) : array.low[asked.axis];
    });
  }

  /// Leaves out the cells that are not in `strip`.
  static void clip(const Box& strip, Cells& cells) {
    const int rank = strip.low.size();
    if (cells.list) {
      std::vector<Dims> kept;
      for (std::size_t at = 0; at < cells.list->size(); at += rank) {
        const Dims cell(std::span(&(*cells.list)[at], rank));
        bool inside = true;
        for (int axis = 0; axis < rank; ++axis)
          inside = inside && cell[axis] >= strip.low[axis] && cell[axis] < strip.high[axis];
        if (inside) kept.push_back(cell);
      }
      return set_list(kept, cells);
    }
    Box& box = cells.box;
    for (int axis = 0; axis < rank; ++axis) {
      const std::int64_t step = box.step[axis];
      box.low[axis] += plan::round_up(std::max<std::int64_t>(strip.low[axis] - box.low[axis], 0), step);
      box.high[axis] -= plan::round_up(std::max<std::int64_t>(box.high[axis] - strip.high[axis], 0), step);
    }
  }

  void read_list(const std::string& name, std::size_t assignment, Cells& cells) const {
    const int rank = cells.extent.size();
    const int field = regions_.footprints[assignment].field;
    const int source = program_.field_index(name);
    const auto known =
        binding_.lists.find({source, analysis::writes_before(program_, regions_, source, assignment)});
    if (known == binding_.lists.end()) return set_list({}, cells);  // The arrays are imagined.
    const Array& list = known->second;
    std::vector<Dims> distinct;
    for (std::int64_t row = 0; row < list.shape()[0]; ++row) {
      Dims& cell = distinct.emplace_back();
      for (int axis = 0; axis < rank; ++axis) {
        const Dims at = list.rank() == 1 ? Dims{row} : Dims{row, axis};
        cell.push_back(
            visit_type(list.type(), [&]<class T>(T) { return static_cast<std::int64_t>(list.at<T>(at)); }));
      }
      for (int axis = 0; axis < rank; ++axis) {
        if (cell[axis] >= cells.box.low[axis] && cell[axis] < cells.box.high[axis]) continue;
        const bool placed = cells.box.low != Dims::filled(rank, 0);
        throw ArgumentError(
            fmt::format("entry {} of the list '{}' is {}, which is outside '{}' of shape {}{}", row, name,
                        to_string(cell), name_of(field), to_string(cells.extent),
                        placed ? " and origin " + to_string(cells.box.low) : ""));
      }
    }
    std::ranges::sort(distinct);
    distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
    set_list(distinct, cells);
  }

  static void set_list(const std::vector<Dims>& distinct, Cells& cells) {
    const int rank = cells.extent.size();
    cells.box = empty_box(rank);
    std::vector<std::int64_t>& flat = cells.list.emplace();
    for (const Dims& cell : distinct) {
      Box one = empty_box(rank);
      for (int axis = 0; axis < rank; ++axis) {
        flat.push_back(cell[axis]);
        one.low[axis] = flat.back();
        one.high[axis] = flat.back() + 1;
      }
      grow(cells.box, one);
    }
  }

  const ir::Program& program_;
  const analysis::Regions& regions_;
  Binding& binding_;
  std::vector<Box> nominal_;
  std::vector<Box> hulls_;
  std::map<std::array<int, 3>, Box> needed_;
};

}  // namespace

Box array_cells(const ir::Program& program, const analysis::Regions& regions, const Binding& binding,
                int field) {
  const int grid = analysis::grid_field(program, regions, field);
  const ir::ProgramField& model = program.fields[grid];
  const FieldOptions& options = model.decl->options;
  if (options.temp && options.shape.empty()) return empty_box(options.rank);
  Box box = options.temp ? empty_box(options.rank) : box_of(binding.arrays[grid]);
  if (options.temp) box.high = sum_of(options.shape, model.repeated_faces(), -1);
  box.high = sum_of(sum_of(box.high, model.extra_faces(), -1), program.fields[field].extra_faces());
  return box;
}

Box box_within(const std::vector<Slice>& slices, const Box& grid, const std::string& name,
               const ir::Program& program, const Binding& binding) {
  const auto evaluate = [&](const Expr& bound) { return bound_value(bound, program, binding); };
  Box box = grid;
  for (int axis = 0; axis < grid.low.size(); ++axis) {
    const Slice& slice = slices[axis];
    const std::int64_t first = grid.low[axis];
    const std::int64_t size = grid.high[axis] - first;
    const auto coordinate = [&](const Expr& bound) {
      const std::int64_t value = evaluate(bound);
      return value < 0 || (value == 0 && ir::counts_from_end(bound)) ? first + size + value : value;
    };
    const std::int64_t low = slice.start ? coordinate(*slice.start) : first;
    const std::int64_t high = slice.plane ? low + 1 : slice.stop ? coordinate(*slice.stop) : first + size;
    if (size > 0 && (std::min(low, high) < first || std::max(low, high) > first + size)) {
      const auto text = [&](const std::optional<Expr>& bound) -> std::string {
        if (!bound) return "";
        return evaluate(*bound) == 0 && ir::counts_from_end(*bound) ? "-0" : std::to_string(evaluate(*bound));
      };
      throw ArgumentError(
          fmt::format("the {} is outside axis {} of '{}', which has {} cells{}",
                      slice.plane ? "plane " + text(slice.start)
                                  : fmt::format("slice {}:{}", text(slice.start), text(slice.stop)),
                      axis, name, size, first == 0 ? "" : fmt::format(" from the origin {}", first)));
    }
    const std::int64_t count = size > 0 && high > low ? (high - low - 1) / slice.step + 1 : 0;
    box.low[axis] = low;
    box.high[axis] = box.low[axis] + (count == 0 ? 0 : (count - 1) * slice.step + 1);
    box.step[axis] = slice.step;
  }
  return box;
}

bool has_movable_regions(const ir::Program& program) {
  return !bounding_parameters(program).empty() ||
         std::ranges::any_of(program.assignments,
                             [](const ir::Assignment& line) { return line.region && line.region->cells; });
}

void place_cells(const ir::Program& canonical, const analysis::Regions& regions, Binding& binding) {
  Placer(canonical, regions, binding).place();
}

}  // namespace stencilc::runtime
