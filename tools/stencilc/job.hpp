#pragma once

#include <map>
#include <optional>
#include <string>

#include "settings.hpp"
#include "stencilc/stencil.hpp"

namespace stencilc::tools {

using Arrays = std::map<std::string, Array>;

/// The shape of a grid of some rank, for when the command line gives none.
using UsualShape = std::function<Dims(int rank)>;

/// An --in. The values of a .npy file may be left for later, when its parts are known.
struct Input {
  std::string path;
  View form;
  std::optional<Array> values;
};

/// A program with the data that the command line gives it.
class Job {
 public:
  /// `compile` comes before `arrays`, and with `in_parts` so does `split`.
  explicit Job(const Settings& settings, bool in_parts = false);

  /// Compiles the program, and learns from it which fields lie on the grid. Series and movies that have no
  /// --in or --size get the shapes that the run needs. With a `usual_shape`, fields with no --in will be
  /// random, and may have that shape.
  [[nodiscard]] Kernel compile(const Options& options, UsualShape usual_shape = {});
  /// Shares the grid out among the ranks.
  void split(const Kernel& kernel, const Communicator& ranks);
  [[nodiscard]] const std::optional<Decomposition>& parts() const { return parts_; }
  /// The decomposition, if this field's array is only a part.
  [[nodiscard]] const Decomposition* parts_of(const std::string& field) const;

  [[nodiscard]] const Program& program() const { return program_; }
  [[nodiscard]] const std::optional<Stencil>& stencil() const { return stencil_; }
  /// From --shape, else from an input that lies on the grid; empty if neither says.
  [[nodiscard]] Dims shape() const;
  /// The files of --in and of --out, by field.
  [[nodiscard]] std::map<std::string, std::string> inputs() const;
  [[nodiscard]] std::map<std::string, std::string> outputs() const;
  /// Refuses a value such as "u=a.npy,v=b.npy", which would be taken for one file or one number.
  void refuse_joined(const std::string& flag, const std::string& value) const;

  /// An array on `device` for each field. Unless they are random, those with no --in must be written, and
  /// start as zeros.
  [[nodiscard]] Arrays arrays(Device device);
  /// Whether the command line says all that `run` needs to know of the arrays.
  [[nodiscard]] bool has_all_arrays() const;
  /// The values of --set, and what --in and --size say of some arrays, for `Kernel::explain`.
  [[nodiscard]] Arguments known_arguments() const;
  /// The arrays, and the values of --set.
  [[nodiscard]] Arguments arguments(const Arrays& arrays) const;

 private:
  Program make_program();
  void take_size(const std::string& size);
  void take_value(const std::string& value);
  [[nodiscard]] bool has_role(const Field& field, FieldRole role) const;
  void size_series(const Kernel& kernel);
  void centre_lists(const Arrays& arrays) const;
  [[nodiscard]] bool has_fortran_input() const;
  /// What the options or the declaration give as a field's spatial shape; empty if nothing does.
  [[nodiscard]] Dims given_shape(const Field& field) const;
  /// The shape of the grid that a strip or a profile lies on; empty if nothing says.
  [[nodiscard]] Dims grid_for(const Field& part) const;
  [[nodiscard]] Array values_of(const std::string& name, const Input& input) const;
  [[nodiscard]] std::pair<Type, int> type_and_rank(int usual_rank) const;

  const Settings& settings_;
  /// By name, which may be empty until the program is known.
  std::map<std::string, Input> inputs_;
  Arrays tables_;
  std::map<std::string, Dims> sizes_;
  std::optional<Stencil> stencil_;
  Program program_;
  std::map<std::string, FieldRole> roles_;
  UsualShape usual_shape_;
  std::optional<Decomposition> parts_;
  std::map<std::string, Decomposition> field_parts_;
};

}  // namespace stencilc::tools
