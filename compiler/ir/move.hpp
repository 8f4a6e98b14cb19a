#pragma once

#include <map>

#include "ir/walk.hpp"

namespace stencilc::ir {

/// Gives expressions as they are at a neighbouring cell. They must hold no `let` or `shift`.
class Mover {
 public:
  explicit Mover(Interner& intern) : intern_(intern) {}
  NodeRef operator()(const NodeRef& root, const Dims& offset);

 private:
  Interner& intern_;
  std::map<Dims, Rewriter> by_offset_;
};

}  // namespace stencilc::ir
