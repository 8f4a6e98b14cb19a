#include "spots/programs.hpp"

#include <fmt/format.h>

namespace stencilc::operators::spots {

std::string detect_program(Type type, const SpotOptions& options, bool gpu, bool second) {
  const std::int64_t by = options.half_width[0];
  const std::int64_t bx = options.half_width.back();
  // Larger windows get larger strips, so that the rims stay a small share.
  return fmt::format(R"(
field frame: {}[2D]
field mask: {}[2D]
const by = {}
const bx = {}
const rows = {}
const columns = {}
const unrolled = {}
const wide = {}
const masked = {}
const limited = {}
const second = {}
)",
                     name_of(type), name_of(options.pixel_mask ? options.pixel_mask->on().type() : Type::u8),
                     by, bx, gpu ? (by > 7 ? 64 : 32) : (by > 7 ? 256 : 128), gpu ? (bx > 7 ? 16 : 8) : 1024,
                     gpu, size_of(type) > 2, options.pixel_mask.has_value(),
                     options.resolution_mask.has_value(), second) +
         kDetect;
}

std::string extract_program(Type type) {
  return fmt::format("field frame: {}[2D]\n", name_of(type)) + kExtract;
}

}  // namespace stencilc::operators::spots
