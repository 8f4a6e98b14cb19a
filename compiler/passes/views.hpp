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

/// Finds or adds the field for a view.
ir::FieldRef view_field(ir::Program& program, const ir::ArrayView& view, int rank);
/// The same for one that may be written, which has the cells of `grid`.
ir::FieldRef view_field(Staged& staged, const ir::ArrayView& view, const ir::FieldDecl& grid);

/// The access that takes the place of a gather.
ir::NodeRef read_through(ir::Program& program, const ViewRead& read, const ir::Node& gather,
                         ir::Interner& intern);

/// The gather that a read of a view stands for, without its guard.
ir::NodeRef gather_of(const ir::Program& program, const ir::Node& access, ir::Interner& intern);

/// Gives views to the statements that then read nothing at computed indices. The `unviewable` arrays get
/// none.
void make_views(Staged& staged, const std::set<std::string>& unviewable);

/// The cells of an array, but for a snapshot's rim.
std::shared_ptr<const Region> inside(const std::vector<Sides<std::int64_t>>& rim);

}  // namespace stencilc::passes
