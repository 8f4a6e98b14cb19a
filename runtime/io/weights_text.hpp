#pragma once

#include <string>

#include "stencilc/program.hpp"

namespace stencilc::io {

/// Reads decoded text with one row on each line. What could mean two tables is refused, with its line.
Weights parse_weights(const std::string& path, std::string text);

}  // namespace stencilc::io
