#pragma once

#include "ir/op.hpp"

namespace stencilc::language {

/// Names, numbers, calls and whatever is in brackets.
inline constexpr int kTightest = 9;

/// How tightly an operator binds, as in Python.
inline int precedence(ir::Op op) {
  using enum ir::Op;
  switch (op) {
    case logical_or: return 1;
    case logical_and: return 2;
    case logical_not: return 3;
    case add:
    case sub: return 5;
    case mul:
    case div:
    case floor_div:
    case mod: return 6;
    case neg: return 7;
    case pow: return 8;
    default: return ir::info(op).op_class == ir::OpClass::comparison ? 4 : kTightest;
  }
}

}  // namespace stencilc::language
