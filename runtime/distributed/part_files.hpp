#pragma once

#include "distributed/decomposition.hpp"
#include "system/files.hpp"

namespace stencilc::runtime {

/// As `load_npy` and `save_npy` for parts, of which only writing is collective. If `sum` is given, it gets
/// this rank's share in a sum that depends on each element and its place in the file, and not on the parts.
Array read_part(const std::string& path, const Decomposition& parts, std::uint64_t* sum = nullptr);
/// Rank 0 gets the file, which is on the disk but has yet to take its name.
[[nodiscard]] std::unique_ptr<system::OutputFile> write_part(const std::string& path, const View& part,
                                                             const Decomposition& parts,
                                                             const Context& context,
                                                             std::uint64_t* sum = nullptr);

/// The share in that sum of the cells from `low` on, for a file of the shape `whole` in C order.
std::uint64_t sum_in_c_order(const View& part, const Dims& whole, const Dims& low, const Context& context);

}  // namespace stencilc::runtime
