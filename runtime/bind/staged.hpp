// What a binding says about the forms that only staged programs have.
#pragma once

#include "bind/binding.hpp"

namespace stencilc::runtime {

/// The arrays that some read would leave if it went through a view, which checks no index.
std::set<std::string> find_unviewable(const ir::Program& canonical, const analysis::Regions& regions,
                                      const Binding& binding);

/// A view's array, in the step 0.
PlacedArray seen_through(const ir::FieldDecl& field, const PlacedArray& array, const ir::Program& program,
                         const std::optional<GridWindow>& window);

}  // namespace stencilc::runtime
