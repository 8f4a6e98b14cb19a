#pragma once

#include "distributed/decomposition.hpp"

namespace stencilc::runtime {

/// As `load_npy` and `save_npy` for parts, of which only writing is collective. If `sum` is given, it gets
/// this rank's share in a sum that depends on each element and its place in the file, and not on the parts.
Array read_part(const std::string& path, const Decomposition& parts, std::uint64_t* sum = nullptr);
void write_part(const std::string& path, const View& part, const Decomposition& parts, const Context& context,
                std::uint64_t* sum = nullptr);

}  // namespace stencilc::runtime
