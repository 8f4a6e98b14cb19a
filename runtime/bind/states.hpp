// Between runs a state's value is kept with the parameters, and during one in an array on the device.
#pragma once

#include "bind/binding.hpp"

namespace stencilc::runtime {

using ParamBits = decltype(Binding::params);

/// A state, or one part of a complex one.
struct StateWord {
  std::string field;
  std::size_t param = 0;
  std::size_t part = 0;
};
std::vector<StateWord> find_states(const ir::Program& canonical);

/// The values as callers see them, in the program's order.
std::vector<std::pair<std::string, Scalar>> state_values(const ir::Program& canonical,
                                                         const ParamBits& params);

}  // namespace stencilc::runtime
