// Both questions ask whether a sum of bounded multiples of the strides can fall in a window.
#include "memory/overlap.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>

namespace stencilc::runtime {
namespace {

/// `stride` times any whole number from 0 to `most`.
struct Term {
  std::int64_t stride = 0;
  std::int64_t most = 0;
};

class Search {
 public:
  /// Keeps the terms in falling order of stride, with equal strides merged.
  void add(std::int64_t stride, std::int64_t most) {
    if (stride == 0 || most == 0) return;
    std::size_t at = 0;
    while (at < count_ && terms_[at].stride > stride) ++at;
    if (at == count_ || terms_[at].stride != stride) {
      for (std::size_t i = count_++; i > at; --i) terms_[i] = terms_[i - 1];
      terms_[at] = {stride, 0};
    }
    terms_[at].most += most;
  }

  /// Whether some sum lies in [low, high], or the search gave up.
  bool reaches(std::int64_t low, std::int64_t high) {
    for (std::size_t i = count_; i-- > 0;) rest_[i] = rest_[i + 1] + terms_[i].stride * terms_[i].most;
    return reaches(0, low, high);
  }

 private:
  static constexpr std::size_t kCapacity = std::size_t{2} * Dims::kCapacity;

  bool reaches(std::size_t first, std::int64_t low, std::int64_t high) {
    if (high < 0 || low > rest_[first]) return false;
    if (low <= 0 || --budget_ < 0) return true;
    // The leading terms add up to a multiple of their common divisor, and the others must bridge the gap.
    std::int64_t divisor = 0;
    for (std::size_t i = first; i < count_; ++i) {
      divisor = std::gcd(divisor, terms_[i].stride);
      if (high / divisor * divisor < low - rest_[i + 1]) return false;
    }
    const auto [stride, most] = terms_[first];
    for (std::int64_t n = std::min(most, high / stride); n >= 0 && n * stride + rest_[first + 1] >= low;
         --n) {
      if (reaches(first + 1, low - n * stride, high - n * stride)) return true;
    }
    return false;
  }

  std::array<Term, kCapacity> terms_{};
  /// The largest sum of the terms from each one on.
  std::array<std::int64_t, kCapacity + 1> rest_{};
  std::size_t count_ = 0;
  std::int64_t budget_ = 1 << 20;
};

/// Adds a view's axes, and gives the addresses of its lowest and its highest element.
std::array<std::int64_t, 2> add_axes(const View& view, Search& search) {
  auto lowest = static_cast<std::int64_t>(reinterpret_cast<std::intptr_t>(view.data()));
  std::int64_t highest = lowest;
  for (int axis = 0; axis < view.rank(); ++axis) {
    const std::int64_t most = view.shape()[axis] - 1;
    if (most == 0) continue;
    const std::int64_t stride = view.strides()[axis] * size_of(view.type());
    (stride < 0 ? lowest : highest) += stride * most;
    search.add(std::abs(stride), most);
  }
  return {lowest, highest};
}

}  // namespace

bool overlaps_itself(const View& view) {
  if (view.size() == 0) return false;
  // Two indices differ first along `lead`, by 1 or more, and along later axes by any amount either way.
  for (int lead = 0; lead < view.rank(); ++lead) {
    if (view.shape()[lead] == 1) continue;
    Search search;
    search.add(std::abs(view.strides()[lead]), view.shape()[lead] - 2);
    std::int64_t goal = -std::abs(view.strides()[lead]);
    for (int axis = lead + 1; axis < view.rank(); ++axis) {
      const std::int64_t most = view.shape()[axis] - 1;
      search.add(std::abs(view.strides()[axis]), 2 * most);
      goal += std::abs(view.strides()[axis]) * most;
    }
    if (search.reaches(goal, goal)) return true;
  }
  return false;
}

std::size_t span_bytes(const View& view) {
  std::int64_t span = 1;
  for (int axis = 0; axis < view.rank(); ++axis)
    span += (view.shape()[axis] - 1) * std::abs(view.strides()[axis]);
  return span * size_of(view.type());
}

const char* first_byte(const View& view) {
  std::int64_t first = 0;
  for (int axis = 0; axis < view.rank(); ++axis) {
    first += (view.shape()[axis] - 1) * std::min<std::int64_t>(view.strides()[axis], 0);
  }
  return static_cast<const char*>(view.data()) + first * size_of(view.type());
}

}  // namespace stencilc::runtime

namespace stencilc {

bool overlap(const View& a, const View& b) {
  if (a.device() != b.device() || a.size() == 0 || b.size() == 0) return false;
  if (a.data() == nullptr || b.data() == nullptr) return false;
  // Walk up from a's lowest element and down from b's highest until they touch.
  runtime::Search search;
  const std::int64_t lowest = runtime::add_axes(a, search)[0];
  const std::int64_t gap = runtime::add_axes(b, search)[1] - lowest;
  return search.reaches(gap - (size_of(a.type()) - 1), gap + (size_of(b.type()) - 1));
}

}  // namespace stencilc
