#include <fmt/format.h>

#include "builders/build.hpp"
#include "ir/program.hpp"

namespace stencilc {

bool Slice::operator==(const Slice& other) const {
  return ir::print(std::vector{*this}) == ir::print(std::vector{other});
}

void ir::check_slice(const Slice& slice) {
  if (slice.step < 1 || slice.step > std::int64_t{1} << 46) {
    fail({}, fmt::format("a slice's step must be from 1 to 2^46, not {}", slice.step));
  }
  if (slice.plane && !slice.start) fail({}, "a plane needs its position");
  if (slice.start) check_bound(*slice.start, false);
  if (slice.stop) check_bound(*slice.stop, false);
}

std::string ir::print(const std::vector<Slice>& slices) {
  const auto bound = [](const std::optional<Expr>& expr) { return expr ? print(expr->node()) : ""; };
  std::vector<std::string> parts;
  parts.reserve(slices.size());
  for (const Slice& slice : slices) {
    parts.push_back(slice.plane ? bound(slice.start)
                                : fmt::format("{}:{}{}", bound(slice.start), bound(slice.stop),
                                              slice.step == 1 ? "" : fmt::format(":{}", slice.step)));
  }
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

std::vector<ir::NodeRef> ir::bounds_of(const std::vector<Slice>& slices) {
  std::vector<NodeRef> bounds;
  for (const Slice& slice : slices) {
    if (slice.start) bounds.push_back(slice.start->node());
    if (slice.stop) bounds.push_back(slice.stop->node());
  }
  return post_order(bounds);
}

}  // namespace stencilc
