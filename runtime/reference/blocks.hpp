#pragma once

#include "reference/memory.hpp"

namespace stencilc::reference {

/// Runs a canonical block at one cell after another. Throws ArgumentError for a bad index, and for a race:
/// an element that one cell stores and another reads, updates, or stores with other bits.
void run_block(const ir::Block& block, const runtime::Cells& cells, const Memory& memory, Math math);

}  // namespace stencilc::reference
