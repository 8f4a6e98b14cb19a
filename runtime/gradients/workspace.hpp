#pragma once

#include "gradients/derived.hpp"
#include "gradients/revolve.hpp"
#include "stencilc/gradient.hpp"

namespace stencilc::runtime {

/// Where a gradient's arrays lie in the caller's workspace.
class Workspace {
 public:
  /// An array, whose view has no memory yet.
  struct Place {
    View form;
    std::int64_t at = 0;

    [[nodiscard]] View in(const View& workspace, std::int64_t further = 0) const;
  };
  using Places = std::map<std::string, Place>;

  /// Collective if the arguments are parts of a grid.
  Workspace(const Compiled& kernel, const derivatives::Adjoint& adjoint, std::int64_t steps,
            const Arguments& arguments, const GradientOptions& options);

  /// An array whose elements are all the one `zero`.
  [[nodiscard]] View zeros_like(const View& model, const View& workspace) const;

  Revolve plan;
  Revolve::Sizes sizes;
  std::int64_t bytes = 0;
  /// By the forward program's fields: their values in checkpoint 0, which the others follow; and the arrays
  /// on which the backward pass takes steps again.
  Places checkpoint;
  Places replayed;
  /// The bits of the states in checkpoint 0.
  Place states;
  /// By the forward program's fields, the adjoints that no caller's array holds.
  Places adjoints;
  /// By the adjoint's own fields: tapes, and the arrays that hold neither inputs nor adjoints.
  Places others;
  /// One element of any type, for the series that no cotangent is given for.
  Place zero;
};

/// The array that an argument gives a field.
View array_named(const Arguments& arguments, const std::string& name, Device device,
                 std::string_view role = "field");

/// An array's shape and strides, with the type of its derivatives: f32 for f16 and bf16.
View derivative_form(const View& array);

}  // namespace stencilc::runtime
