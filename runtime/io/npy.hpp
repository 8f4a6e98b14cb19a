#pragma once

#include <string>

#include "stencilc/array.hpp"
#include "system/files.hpp"

namespace stencilc::io {

struct NpyHeader {
  Type type = Type::f64;
  Dims shape;
  /// C or F.
  Layout layout = Layout::c;
  /// Whether the bytes are in the other order than this machine's.
  bool swapped = false;
  /// Where the elements start.
  std::size_t offset = 0;

  /// Reads up to the elements. A regular file's length is checked.
  static NpyHeader read(const std::string& path, const system::InputFile& file);
  [[nodiscard]] std::string bytes() const;
  /// Turns the file's bytes, in a dense array, into this machine's values.
  void settle(const View& dense) const;
};

}  // namespace stencilc::io
