// Passes that make an adjoint cheaper, by leaving out what a gradient never shows. Its caller must then see
// to the `zero_rim` and the `negated` arrays.
#pragma once

#include "derivatives/draft.hpp"

namespace stencilc::derivatives {

/// Ghost cells that no step changes have derivatives that nothing needs. With 0 there, the adjoint can have
/// the forward step's ghost layers in place of its conditions on the coordinates:
///
///   ghost 0                                            ghost 1
///   h = select(inside, d_u * m, 0)                 =>  h = select(d_u != 0, d_u * m, 0)
///   next d_u = select(inside, d_old, d_u) + h[1]       next d_u = d_old + h[1]
void keep_to_interior(const ForwardStep& step, const std::vector<std::string>& wrt, Draft& draft);

/// An older time level with its sign changed is a plain copy, which a rotation of arrays makes for nothing:
///
///   next d_u = 2 * d_u + d_old;  next d_old = -d_u  =>  next d_u = 2 * d_u - d_old;  next d_old = d_u
void negate_time_levels(const std::vector<std::string>& wrt, Draft& draft);

}  // namespace stencilc::derivatives
