#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "analysis/regions.hpp"
#include "bind/window.hpp"
#include "ir/program.hpp"
#include "plan/problem.hpp"
#include "stencilc/kernel.hpp"

namespace stencilc::runtime {

/// Coordinates stay within this of 0, so that sums of them cannot overflow.
inline constexpr std::int64_t kFarthest = std::int64_t{1} << 60;

/// An array and the coordinates of its first cell. Borders lie at the ends of `view`.
struct PlacedArray {
  View view;
  /// One entry per spatial axis.
  Dims origin;
};

/// The cells of one assignment, in the coordinates that `index` gives.
struct Cells {
  /// For a list, the least box that holds it.
  analysis::Box box;
  /// Distinct cells in C order, one coordinate per axis each.
  std::optional<std::vector<std::int64_t>> list;
  /// What `extent` gives.
  Dims extent;
  /// In a window: the box with the cells that it leaves to others.
  std::optional<analysis::Box> unclipped;

  [[nodiscard]] plan::CellsForm form() const {
    return {box, list ? std::optional(std::ssize(*list) / extent.size()) : std::nullopt};
  }
  bool operator==(const Cells&) const = default;
};

/// A field of cells or of points, as it is after some of the statements that write it in a step.
struct List {
  int field = 0;
  int writes_seen = 0;

  auto operator<=>(const List&) const = default;
};

/// An error in the middle of a run. The steps before `step` are done.
class StepError : public ArgumentError {
 public:
  StepError(const std::string& message, std::int64_t failed_step)
      : ArgumentError(message), step(failed_step) {}
  std::int64_t step;
};

/// A canonical program's arguments, checked: running it reads and writes only within them, and has no race.
struct Binding {
  /// One per field. A temp has its type, shape and origin, margins included, but no memory yet.
  std::vector<PlacedArray> arrays;
  /// One per param: its elements in C order, as `Number::bits` of its type, or of f64 if it has none.
  std::vector<std::vector<std::uint64_t>> params;
  /// One per assignment.
  std::vector<Cells> cells;
  /// The tables of injections, which `arrays` point into.
  std::vector<Array> held;
  /// If the arrays hold only a part of the grid. The program is then one from `passes::localize`.
  std::optional<GridWindow> window;
  /// The contents that the cells and the tables were made from, on the host. A list that the step itself
  /// makes is empty until the step is about to run.
  std::map<List, Array> lists;
};

/// An axis of a field that each step whose number is a multiple of `every` reads or writes at the quotient.
struct Series {
  int field = 0;
  int axis = 0;
  std::int64_t every = 1;
};
std::vector<Series> find_series(const ir::Program& canonical);

/// The array behind an argument, on `device` if it is a Table. Nothing for a number.
std::optional<View> array_of(const Argument& argument, Device device);

/// Throws ArgumentError, which names the argument, for all that keeps the program from running on
/// these arguments on `device`. Touches no array but the index lists. If the arrays hold just a `window`, the
/// binding is that of the whole grid, whose fields have no memory.
Binding bind_arguments(const ir::Program& canonical, const analysis::Regions& regions,
                       const Arguments& arguments, Device device, const Context& context,
                       const GridWindow* window = nullptr);

/// The lists that the statements use, in their order.
std::vector<List> find_lists(const ir::Program& canonical, const analysis::Regions& regions);
/// Makes and checks the cells and the tables, from the binding's arrays, parameters and lists.
void bind_cells(const ir::Program& canonical, const analysis::Regions& regions, Device device,
                const Context& context, Binding& binding);

/// What is known of a run that has no arrays, or only some.
struct Sketch {
  /// The grid of the fields of this rank. Empty means a large one.
  Dims shape;
  std::int64_t steps = 1;
  /// Parameters, and arrays whose values are not looked at. An array with no memory gives only its shape.
  Arguments given;
  /// For a series or a movie. A single row would make another kind of array, with other code.
  std::int64_t least_rows = 2;
};

/// Whether a field is used at computed indices alone, so that no statement runs on its cells.
bool is_table(const ir::Program& canonical, const analysis::Regions& regions, int field);

/// The binding that such a run would have with dense arrays in the declared layouts, which have no memory
/// behind them. Params with no value are 0, lists of cells are empty, and there are a few points.
Binding imagine_arguments(const ir::Program& canonical, const analysis::Regions& regions,
                          const Sketch& sketch);

/// Checks and stores a param's new value. Refuses one that bounds a region. False if nothing has changed.
bool set_parameter(const ir::Program& canonical, const Argument& parameter, Binding& binding);

/// The arguments that give the params these values, into which those of tables point.
Arguments parameter_arguments(const ir::Program& canonical,
                              const std::vector<std::vector<std::uint64_t>>& params);

/// The binding of a program that was derived from a bound one, by dropping and adding temps.
Binding rebind(const ir::Program& derived, const analysis::Regions& regions, const ir::Program& canonical,
               const Binding& binding);

std::set<std::string> bounding_parameters(const ir::Program& program);

/// Whether a region depends on a parameter or on the contents of a list, and not on shapes alone.
bool has_movable_regions(const ir::Program& program);

/// The error for a computed index that is outside a field's array, or outside an array var.
ArgumentError index_error(const ir::Location& where, const std::string& name, const Dims& index,
                          const Dims& shape, const Dims& origin);

/// `border_position` along an axis of an array with an origin.
std::optional<std::int64_t> landing(const PlacedArray& array, const ir::ProgramField& field, int axis,
                                    std::int64_t i);

/// The parts of binding.
void check_names(const ir::Program& program, const Arguments& arguments);
void check_form(const ir::FieldDecl& field, const View& view);
/// Throws unless the fields that meet have one grid. Arrays that are `placed` need not.
void check_shapes(const ir::Program& program, const analysis::Regions& regions, const Binding& binding,
                  const std::vector<bool>& placed);
void bind_parameters(const ir::Program& canonical, const Arguments& arguments, bool imagined,
                     Binding& binding);
/// Checks that points lie in their grids, and makes the injections' tables. The cells must be placed before
/// and again afterwards.
void bind_points(const ir::Program& canonical, Device device, const Context& context, Binding& binding);
/// For each of a line's points, the cell at the low corner of those around it.
std::vector<Dims> cells_below(const ir::Program& canonical, const Binding& binding,
                              const ir::Assignment& line);
/// For each of a line's points, the cells at its corners in C order, less those whose weight is 0.
Corners cells_around(const ir::Program& canonical, const Binding& binding, const ir::Assignment& line);
/// Throws unless each field that is indexed by `step` has a row for each of the steps [first, stop).
void check_series(const std::vector<Series>& series, const ir::Program& canonical, const Binding& binding,
                  std::int64_t first, std::int64_t stop);
/// Gives each strip's array the origin of its box. Throws if it has another shape.
void place_strips(const ir::Program& canonical, const analysis::Regions& regions, Binding& binding);
/// Throws unless profiles and movies have the sizes of their grids. Arrays that are `placed` need not.
void check_lengths(const ir::Program& canonical, const analysis::Regions& regions, const Binding& binding,
                   const std::vector<bool>& placed);
/// Gives the imagined strips, profiles and movies the shapes that go with their grids.
void imagine_parts(const ir::Program& canonical, const analysis::Regions& regions, Binding& binding);
/// The box that slices cut from `grid`, whose field messages call `name`.
analysis::Box box_within(const std::vector<Slice>& slices, const analysis::Box& grid, const std::string& name,
                         const ir::Program& program, const Binding& binding);
/// Fills in the cells and the temps' shapes.
void place_cells(const ir::Program& canonical, const analysis::Regions& regions, Binding& binding);
/// The cells of a field's array. A temp and a strip take them from their `grid_field`.
analysis::Box array_cells(const ir::Program& program, const analysis::Regions& regions,
                          const Binding& binding, int field);
/// Throws for cells that cannot be what the program means: an inferred region with none, an `over` block with
/// two sets of them, cells of a temp that are read and never written, and grids whose sizes do not fit.
void check_regions(const ir::Program& canonical, const analysis::Regions& regions, const Binding& binding);
void check_bounds(const ir::Program& canonical, const analysis::Regions& regions, const Binding& binding);
void check_races(const ir::Program& canonical, const analysis::Regions& regions, const Binding& binding);

/// A param's element as `type`, in the low end of the word.
std::uint64_t parameter_bits(const ir::Program& program, const Binding& binding, const ir::Node& param,
                             Type type);

}  // namespace stencilc::runtime
