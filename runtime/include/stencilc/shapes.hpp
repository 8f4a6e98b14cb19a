#pragma once

#include <map>

#include "stencilc/kernel.hpp"

namespace stencilc {

/// What a field is to a program, which decides what its shape follows from.
enum class FieldRole : std::uint8_t {
  /// Statements run on its cells, or read it there. Strips count too.
  grid,
  /// It is used only at computed indices, or as a profile.
  table,
  /// It has an entry for each source, receiver or listed cell.
  list,
  /// It has a row for each step, or for each snapshot.
  series,
};

/// The role of each field, by name.
std::map<std::string, FieldRole> field_roles(const Kernel& kernel);

/// The spatial shape of each field in a run of `steps` steps from step 0. What `given` leaves open is assumed
/// as in `Kernel::explain`.
std::map<std::string, Dims> assumed_shapes(const Kernel& kernel, const Dims& shape, std::int64_t steps,
                                           const Arguments& given = {});

}  // namespace stencilc
