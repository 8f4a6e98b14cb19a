#pragma once

#include "gradients/pass.hpp"

namespace stencilc::runtime {

/// The adjoint's steps, from the cotangents to the gradients.
class Reversal {
 public:
  using Scalars = std::vector<std::pair<std::string, Scalar>>;

  /// Gives all the adjoint's arguments but its tapes their first values.
  Reversal(const GradientPass& pass, Arguments cotangents, const Arguments& gradients);

  void take(const Revolve::Action& action);
  /// Completes the arrays of the gradients, and returns those of the scalars. In harvest.cpp.
  Scalars harvest();

 private:
  using Own = derivatives::Adjoint::Array;

  [[nodiscard]] bool is_wanted(const std::string& name) const {
    return std::ranges::count(pass_.gradient.options.wrt, name) > 0;
  }
  [[nodiscard]] View gradient_of(const std::string& name) const {
    return array_named(gradients_, name, pass_.device, "gradient");
  }
  /// One component of an array whose last axes are components, or all of it.
  static View component_of(const View& array, const Dims& component);
  /// A last face that repeats the first is an output like that one, but no input.
  void fold_repeats(const std::string& name, const View& array, bool adds) const;

  /// The cotangent of an f16 or a bf16 field may have that field's type.
  void widen(Arguments& cotangents);
  void check(const Arguments& cotangents) const;
  void seed_adjoints(const Arguments& cotangents);
  void seed(const Own& array, const Arguments& cotangents);
  void seed_scalars(const Arguments& cotangents);
  /// Gives a cotangent the form that a lean adjoint expects.
  void make_lean(const Own& array);

  /// Adds up a profile's gradient, over the axes that it does not run along.
  void sum_cells(const Own& array) const;
  void store_table(const Array& values, const ir::ParamDecl& param) const;

  const GradientPass& pass_;
  const Arguments& gradients_;
  std::vector<Array> widened_;
  /// By the forward program's fields.
  std::map<std::string, View> adjoints_;
  /// The adjoint's arguments, with its states as they are now.
  Arguments arguments_;
  std::vector<Stretches::Movie> movies_;
  /// Nothing if the adjoint has no statements.
  std::optional<Stretches> stretches_;
};

}  // namespace stencilc::runtime
