// Callers see complex fields, parameters and reductions. A canonical program has pairs of real numbers.
#pragma once

#include <functional>

#include "ir/program.hpp"
#include "stencilc/table.hpp"

namespace stencilc::runtime {

/// The field as its program declares it.
ir::FieldDecl as_declared(ir::FieldDecl field);

/// The array that a caller has given for a field, from the view that binding has made of it.
View as_given(const ir::FieldDecl& field, const View& bound);

/// Those of a dense array in the field's layout. `shape` has the components too.
Dims declared_strides(const ir::FieldDecl& field, const Dims& shape);

/// The reductions as callers see them. `value_of` gives those of the canonical form.
std::vector<std::pair<std::string, Scalar>> results_of(
    const ir::Program& canonical, const std::function<Scalar(const std::string&)>& value_of);

}  // namespace stencilc::runtime
