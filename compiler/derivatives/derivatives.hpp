// Forward and reverse mode, as passes from program to program.
#pragma once

#include "analysis/regions.hpp"
#include "stencilc/target.hpp"

namespace stencilc::derivatives {

/// The name of the field, parameter, state or reduction that has another's changes.
std::string tangent_name(std::string name);

/// The canonical form of a program, in which each statement on the way from `wrt` has one before it for its
/// changes.
ir::Program with_tangents(const ir::Program& written, const std::vector<std::string>& wrt, Math math);

/// One step of a program, backwards. Its step -s undoes the forward step s.
struct Adjoint {
  /// What a field of the adjoint holds.
  struct Array {
    enum class Role : std::uint8_t {
      input,      ///< The forward program's field.
      adjoint,    ///< The derivative of the loss with respect to that field.
      per_point,  ///< The same for a series that is injected, with an entry for each point.
      per_cell,   ///< The same for a profile, with an entry for each cell of a grid that reads it.
      tape,       ///< Values that the forward step has recorded, with a row for each step.
      work,       ///< Anything.
    };

    ir::FieldRef field;
    Role role = Role::work;
    /// A field of the forward program: the one that is meant, or for the last three roles one that has the
    /// grid's cells. A tape of scalars has none.
    std::string of;
    /// If set, it shows just this component of that field.
    Dims component;
    /// Its first axis counts steps, so its row -s is the forward one's row s.
    bool reversed = false;
    /// For a tape of a stepwise adjoint, the working array in which that reads the row of its step.
    std::string row;
    /// For `per_point`.
    std::optional<ir::Points> points;
    /// For `per_cell`.
    ir::FieldRef profile;
    /// In a lean adjoint: its ghost cells must start at 0, and it has the derivatives with the other sign.
    bool zero_rim = false;
    bool negated = false;
  };

  /// A state of the adjoint, which has the derivative with respect to a parameter, a state or a reduction.
  struct Scalar {
    std::string state;
    std::string of;
    /// Within a table, or 1 for an imaginary part.
    std::int64_t element = 0;
  };

  Program program;
  std::vector<Array> arrays;
  std::vector<Scalar> scalars;
  /// The forward program in canonical form, which also fills the tapes; and its ghost layers.
  ir::Program taping;
  analysis::Ghosts ghosts;
  /// How far beyond its ends a read may meet a mirror. The lengths of longer axes make no difference.
  std::int64_t mirror_depth = 0;
};

/// A `lean` adjoint gives just the derivatives with respect to `wrt`, and needs its working arrays to start
/// at 0.
Adjoint transpose(const ir::Program& written, const std::vector<std::string>& wrt, Math math,
                  const AdjointOptions& options, bool lean = false);

}  // namespace stencilc::derivatives
