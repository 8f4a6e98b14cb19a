// The manual indexing schemes, in which the user lays a GPU's threads over the cells, one for each.
// templates/cuda/cells.in is their code.
#pragma once

#include "plan/geometry.hpp"

namespace stencilc::plan {

/// Throws ScheduleError for keys that do not go with the schedule's indexing.
void check_indexing(const Schedule& schedule);
/// Throws ScheduleError if the scheme cannot lay out so many axes.
void check_indexing(Indexing indexing, int rank);

/// Throws ScheduleError for a block or grid that cannot launch, or that misses or overruns the region.
Geometry manual_geometry(const Sweep& sweep, const GeometryRequest& request);

/// Gives the threads that a narrow axis cannot use to the axes after it.
Dim3 fit_block(Dim3 request, Dim3 widths);

}  // namespace stencilc::plan
