#pragma once

#include "ir/program.hpp"

namespace stencilc::analysis {

/// Whether random draws reach a field or a state whose new values depend on its old ones, as in `next u = u +
/// normal(1)`. They may do so through a wall, or by choosing the cells that are written. The program's reads
/// have their versions, and its draws are not yet written out.
bool draws_feed_back(const ir::Program& program);

}  // namespace stencilc::analysis
