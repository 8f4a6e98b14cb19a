// Binds a program to made-up arrays, for `explain`, `emit` and compiling ahead of time.
#include <fmt/format.h>

#include "bind/binding.hpp"
#include "bind/complex.hpp"
#include "bind/faces.hpp"

namespace stencilc::runtime {
namespace {

/// For each rank, the side of a grid that is far larger than any cache.
constexpr std::array<std::int64_t, kMaxRank> kLargeSide = {1 << 26, 8192, 512, 96, 40, 20};
/// The sources or receivers of a list, and the entries of an injection's tables.
constexpr std::int64_t kFewPoints = 8;

class Imagination {
 public:
  Imagination(const ir::Program& canonical, const analysis::Regions& regions, const Sketch& sketch)
      : program_(canonical), regions_(regions), sketch_(sketch) {}

  Binding bind() {
    check_names(program_, sketch_.given);
    for (const ir::ProgramField& field : program_.fields) {
      given_.push_back(given_array(field));
      binding_.arrays.push_back({{}, Dims::filled(field.decl->options.rank, 0)});
    }
    for (int field = 0; field < std::ssize(given_); ++field) resize(field, grid_for(field));
    shrink_tables();
    for (const ir::Assignment& line : program_.assignments) size_lists(line);
    bind_parameters(program_, sketch_.given, true, binding_);
    imagine_parts(program_, regions_, binding_);
    size_series();
    take_given();
    place_cells(program_, regions_, binding_);
    return binding_;
  }

 private:
  [[nodiscard]] const ir::FieldDecl& decl(int field) const { return *program_.fields[field].decl; }

  [[nodiscard]] std::optional<View> given_array(const ir::ProgramField& field) const {
    const auto argument = std::ranges::find(sketch_.given, field.decl->name, &Argument::name);
    if (argument == sketch_.given.end()) return std::nullopt;
    const std::optional<View> array = array_of(*argument, Device::host());
    if (!array)
      throw ArgumentError(fmt::format("the field '{}' takes an array, not a number", argument->name));
    ir::FieldDecl declared = as_declared(*field.decl);
    if (array->data() == nullptr) declared.options.strides = {};
    check_form(declared, *array);
    return array;
  }

  /// The entries along a field's own axes, if its array or its declaration says. Else empty.
  [[nodiscard]] Dims known_shape(int field) const {
    const std::optional<View>& array = given_[field];
    return array ? array->shape().sub(0, decl(field).options.rank) : decl(field).options.shape;
  }

  [[nodiscard]] Dims shape_of(int field) const {
    return sum_of(binding_.arrays[field].view.shape().sub(0, decl(field).options.rank),
                  program_.fields[field].repeated_faces());
  }

  /// What is known stays as it is.
  void resize(int field, const Dims& shape) {
    const FieldOptions& options = decl(field).options;
    const Dims full = (known_shape(field).empty() ? shape : known_shape(field)).concat(options.components);
    const Dims strides = options.strides.empty() ? declared_strides(decl(field), full) : options.strides;
    binding_.arrays[field].view =
        without_repeats(program_.fields[field], View(nullptr, options.type, full, strides));
  }

  /// The cells that the fields which meet this one are known to have. Else empty.
  [[nodiscard]] Dims known_grid(int field) const {
    Dims cells;
    for (int other = 0; other < std::ssize(given_); ++other) {
      if (regions_.group[other] == regions_.group[field] && !ir::is_strip(decl(other)) &&
          !known_shape(other).empty())
        cells = sum_of(known_shape(other), face_counts(decl(other)), -1);
    }
    return cells;
  }

  [[nodiscard]] Dims grid_for(int field) const {
    const int rank = decl(field).options.rank;
    if (ir::is_hidden(decl(field)) && !decl(field).options.temp) return Dims::filled(rank, kFewPoints);
    Dims cells = known_grid(field);
    if (cells.empty())
      cells = sketch_.shape.size() == rank ? sketch_.shape : Dims::filled(rank, kLargeSide.at(rank - 1));
    return sum_of(cells, face_counts(decl(field)));
  }

  [[nodiscard]] bool is_table(int field) const { return runtime::is_table(program_, regions_, field); }

  /// A table with fewer axes than the grid is as long as the grid's longest side.
  void shrink_tables() {
    Dims grid;
    for (int field = 0; field < std::ssize(given_); ++field) {
      if (!is_table(field) && !ir::is_hidden(decl(field)) && decl(field).options.rank > grid.size())
        grid = shape_of(field);
    }
    for (int field = 0; field < std::ssize(given_); ++field) {
      const int rank = decl(field).options.rank;
      if (is_table(field) && rank < grid.size() && rank != sketch_.shape.size())
        resize(field, Dims::filled(rank, std::min(std::ranges::max(grid), kLargeSide.at(rank - 1))));
    }
  }

  /// A statement's list of cells is empty. Its points are few, unless their series says how many they are.
  void size_lists(const ir::Assignment& line) {
    if (line.region && line.region->cells) {
      const int list = program_.field_index(line.region->cells->name());
      if (is_table(list)) resize(list, Dims{0});
    }
    if (!line.points) return;
    const int positions = program_.field_index(line.points->positions->name);
    const int series = program_.field_index(line.points->series->name);
    const std::int64_t shots = shape_of(program_.field_index(line.points->grid->name))[0];
    const bool has_columns = decl(series).options.rank == (line.points->batched ? 3 : 2);
    const Dims known =
        has_columns && !known_shape(series).empty() ? known_shape(series) : known_grid(positions);
    const std::int64_t count = known.empty() ? kFewPoints : known.back();
    for (int field = 0; field < std::ssize(given_); ++field) {
      if (regions_.group[field] == regions_.group[positions] && !regions_.written(positions))
        resize(field, decl(field).options.rank == 2 ? Dims{shots, count} : Dims{count});
    }
    Dims shape = shape_of(series);
    if (line.points->batched && shape.size() > 1) shape[1] = shots;
    if (has_columns) shape[shape.size() - 1] = shape_of(positions).back();
    if (is_table(series)) resize(series, shape);
  }

  /// A series or a movie has the rows that the run takes.
  void size_series() {
    for (const auto& [field, axis, every] : find_series(program_)) {
      if (!is_table(field)) continue;
      Dims shape = shape_of(field);
      const std::int64_t most =
          kFarthest / 16 / std::max<std::int64_t>(binding_.arrays[field].view.size(), 1);
      shape[axis] =
          std::max<std::int64_t>(std::min((sketch_.steps - 1) / every + 1, most), sketch_.least_rows);
      resize(field, shape);
    }
  }

  /// Puts the arrays that were given in their places, and refuses those that do not fit the others.
  void take_given() {
    std::vector<bool> placed;
    for (int field = 0; field < std::ssize(given_); ++field) {
      placed.push_back(decl(field).options.temp || ir::is_strip(decl(field)) || ir::is_hidden(decl(field)));
      const std::optional<View>& array = given_[field];
      if (array && array->data() != nullptr) {
        binding_.arrays[field].view = without_repeats(program_.fields[field], array->as_real());
      } else if (array) {
        resize(field, {});
      }
    }
    if (std::ranges::none_of(given_, [](const std::optional<View>& array) { return array.has_value(); }))
      return;
    check_shapes(program_, regions_, binding_, placed);
    place_strips(program_, regions_, binding_);
    check_lengths(program_, regions_, binding_, placed);
  }

  const ir::Program& program_;
  const analysis::Regions& regions_;
  const Sketch& sketch_;
  /// One for each field.
  std::vector<std::optional<View>> given_;
  Binding binding_;
};

}  // namespace

bool is_table(const ir::Program& canonical, const analysis::Regions& regions, int field) {
  const ir::FieldDecl& decl = *canonical.fields[field].decl;
  return std::ranges::count(regions.group, regions.group[field]) == 1 && !decl.options.temp &&
         !ir::is_hidden(decl) &&
         std::ranges::count(regions.footprints, field, &analysis::Footprint::field) == 0;
}

Binding imagine_arguments(const ir::Program& canonical, const analysis::Regions& regions,
                          const Sketch& sketch) {
  const Dims& shape = sketch.shape;
  const auto has_rank = [&](const ir::ProgramField& field) {
    return field.decl->options.rank == shape.size();
  };
  if (!shape.empty() && std::ranges::none_of(canonical.fields, has_rank)) {
    throw ArgumentError(
        fmt::format("the shape {} has {} axes, but no field has that many", to_string(shape), shape.size()));
  }
  return Imagination(canonical, regions, sketch).bind();
}

}  // namespace stencilc::runtime
