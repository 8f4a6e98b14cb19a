#pragma once

#include "codegen/render.hpp"
#include "codegen/standalone.hpp"

namespace stencilc::codegen {

/// Writes the body of an entry point line by line. That body does for one step what the runtime would, with
/// the helpers of templates/common/entry.in. In it, aN is the array of slot N, cN the cells of assignment N,
/// and needN the cells at which the temp N is read.
class EntryWriter {
 public:
  EntryWriter(const BackendTraits& backend, const plan::Request& request, const KernelSource& source,
              const std::vector<int>& groups, const plan::GeometryRequest& geometry)
      : backend_(backend),
        request_(request),
        program_(request.staged.program),
        source_(source),
        groups_(groups),
        geometry_(geometry),
        gpu_(request.target.backend == Backend::cuda) {}

  std::string write(const std::string& name);

 private:
  template <class... Values>
  void line(fmt::format_string<Values...> format, Values&&... values) {
    body_ += "  " + fmt::format(format, std::forward<Values>(values)...) + "\n";
  }

  /// The names of the function's arguments. Each has a number, so that it can clash with nothing.
  [[nodiscard]] std::string param_name(const ir::ParamDecl& param) const;
  [[nodiscard]] std::string field_name(int field) const;
  /// A bound of a slice or of a range, as C++.
  [[nodiscard]] std::string bound(const Expr& expr) const;
  [[nodiscard]] std::string value_of(const ir::Node& param) const;
  static std::string c_type(Type type);

  // In standalone_arrays.cpp.
  void declare(int field);
  void allocate(int slot);
  void narrow_to_strip(int field);
  [[nodiscard]] bool is_list(int field) const;
  /// Whether some field of its group is read or written at a statement's own cells.
  [[nodiscard]] bool has_cells(int field) const;
  static std::vector<std::string> numbers(const Dims& shape);
  std::string size_argument(std::string name);
  /// A profile and a movie take their sizes from their grids. Empty for other fields.
  std::vector<std::string> borrowed_shape(int field);
  std::vector<std::string> shape_of(int field);
  /// The sizes that all fields of a group share become arguments. For a strip they are those of its grid.
  std::vector<std::string> cells_of(int field);
  /// From the slowest axis in memory to the fastest.
  [[nodiscard]] Dims memory_order(int slot) const;

  // In standalone_cells.cpp.
  /// Backwards, since a temp is computed wherever the statements after it read it. Those of an ordered block
  /// read each other in a circle.
  void place_all();
  void place(std::size_t i);
  void pick_planes(std::size_t i, const analysis::Domain& domain);
  /// The array whose cells a field's regions and `extent` speak of.
  [[nodiscard]] std::string grid_of(int field) const;
  /// Narrows `cells` from the whole of `array` to slices.
  void cut(const std::string& cells, const std::string& array, const std::vector<Slice>& slices);

  // In standalone_checks.cpp. They refuse what the runtime's binding does.
  void check_lengths();
  void check_reads(std::size_t i);
  void check_borders(std::size_t i);
  void check_regions();
  void check_points(const ir::Points& points);

  // In standalone_launches.cpp.
  /// Fills the arguments of a launch, and works out its shape.
  void prepare(std::size_t i);
  /// Launches one kernel, or all those of an ordered block. Returns the next.
  std::size_t launch_from(std::size_t first);
  /// For a launch on a CPU, or one with a thread for each cell.
  [[nodiscard]] std::string shape_text(std::size_t i) const;
  void shape_launch(std::size_t i, const plan::Sweep& sweep);

  const BackendTraits& backend_;
  const plan::Request& request_;
  const ir::Program& program_;
  const KernelSource& source_;
  const std::vector<int>& groups_;
  const plan::GeometryRequest& geometry_;
  bool gpu_;
  const std::vector<analysis::ProfileUse> profile_uses_ = analysis::find_profile_uses(program_);
  std::vector<std::string> arguments_;
  std::vector<std::string> sizes_;
  std::string body_;
};

}  // namespace stencilc::codegen
