#pragma once

#include <algorithm>

#include "ir/program.hpp"

namespace stencilc::analysis {

inline bool is_product(const ir::Assignment& line) { return line.field->fold == Fold::product; }

/// Whether the program has a product reduction. The order of its factors follows from the plan's loops and
/// tiles. So the plan may not depend on the number of threads, and a run may not change over to another.
inline bool has_products(const ir::Program& program) {
  return std::ranges::any_of(program.assignments, is_product);
}

}  // namespace stencilc::analysis
