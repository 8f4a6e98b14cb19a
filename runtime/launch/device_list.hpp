#pragma once

#include "bind/binding.hpp"

namespace stencilc::runtime {

/// A statement's list of cells in the device's memory. It is sorted in loop order, so that neighbours in
/// memory are neighbours in the list.
struct DeviceList {
  /// For a sweep.
  Array coordinates;
  /// As in sc_abi::Box.
  Array rows;
  Array cells;
};

/// Empty if the cells are no list. `tiled` says that tiles look their cells up by row.
DeviceList upload_list(const Cells& cells, const Dims& order, bool tiled, const Options& options);

}  // namespace stencilc::runtime
