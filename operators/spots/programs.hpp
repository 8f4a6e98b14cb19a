#pragma once

#include <string>

#include "stencilc/spots.hpp"

namespace stencilc::operators::spots {

/// The .stencil files of this folder.
extern const char* const kDetect;
extern const char* const kExtract;
extern const char* const kResolution;

/// With `second`, the pixels in `excluded` are no background.
std::string detect_program(Type type, const SpotOptions& options, bool gpu, bool second);

/// What `table` has for each spot: Spot's whole numbers, and then the sums of count times row and column.
inline constexpr int kColumns = 10;
std::string extract_program(Type type);

}  // namespace stencilc::operators::spots
