#pragma once

#include <string_view>

namespace stencilc::passes {

/// Receivers that the program moves are checked as they record, by an array var of one element. Point k reads
/// its element k + 1 if it is outside the grid. The var's name is that of the positions, and then this.
inline constexpr std::string_view kInsideSuffix = "'inside";

}  // namespace stencilc::passes
