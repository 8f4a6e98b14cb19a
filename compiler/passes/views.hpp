// Before:  v = u * taper.at(index(0) + 1) / top    reads at computed indices, so it runs cell by cell.
// After:   v = u * taper'5[1,0] / top'6            reads two views, like any other fields.
#pragma once

#include <optional>

#include "passes/stages.hpp"

namespace stencilc::passes {

/// A gather, as a read of a view.
struct ViewRead {
  ir::ArrayView view;
  Dims offset;
};

/// Nothing unless each index is a constant, the step, or one of the statement's coordinates plus a constant.
std::optional<ViewRead> as_view(const ir::Program& program, const ir::Node& gather, int rank);

/// Whether it is such a gather, from a reduction's result or from an array that no statement writes.
bool can_be_viewed(const Staged& staged, const ir::Node& gather, int rank);

/// Finds or adds the field for a view. One that is written has the cells of the field `grid`.
ir::FieldRef view_field(ir::Program& program, const ir::ArrayView& view, int rank,
                        const std::string& grid = "");

/// The field whose array has the cells of `field`. A temp would not do for a view's grid, since it may be
/// inlined.
std::string grid_name(const Staged& staged, const ir::FieldDecl& field);

/// The access that takes the place of a gather.
ir::NodeRef read_through(ir::Program& program, const ViewRead& read, const ir::Node& gather,
                         ir::Interner& intern);

/// The gather that a read of a view stands for, without its guard.
ir::NodeRef gather_of(const ir::Program& program, const ir::Node& access, ir::Interner& intern);

/// Gives views to the statements that then read nothing at computed indices. The `misfits` get none.
void make_views(Staged& staged, const std::set<std::string>& misfits);

}  // namespace stencilc::passes
