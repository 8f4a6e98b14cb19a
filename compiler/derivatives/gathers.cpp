#include "derivatives/gathers.hpp"

#include "analysis/bounds.hpp"
#include "builders/build.hpp"
#include "derivatives/masks.hpp"

namespace stencilc::derivatives {
namespace {

/// If mirrored borders would add more terms than this, the sum goes into a temp that extends beyond the
/// array, which is then folded back one axis at a time.
constexpr std::int64_t kMostMirroredTerms = 18;
/// A stencil with more taps stays one sum.
constexpr std::size_t kLongestChain = 64;

/// An entry that also stands for a place outside the array, which lies `shift` from it.
struct Image {
  std::optional<Expr> where;
  Dims shift;
};

BorderMode mode_of(const ForwardStep& step, const Reading& reading, int axis, bool high) {
  const Sides<Border>& sides = step.borders[reading.field][axis];
  return axis == reading.clear_axis ? BorderMode::constant : (high ? sides.high : sides.low).mode;
}

/// The entry itself, and those on which reads land that go so many layers beyond each end of an axis.
std::vector<Image> images_along(const ForwardStep& step, const Reading& reading, int axis,
                                const Sides<std::int64_t>& depths) {
  const Dims none = Dims::filled(reading.reach.low.size(), 0);
  std::vector<Image> images{{std::nullopt, none}};
  for (const bool high : {false, true}) {
    const BorderMode mode = mode_of(step, reading, axis, high);
    for (std::int64_t layer = 1; analysis::is_mirror(mode) && layer <= (high ? depths.high : depths.low);
         ++layer) {
      const std::int64_t inward = step.mirrored(reading.field, axis, high, layer);
      const Expr entry = high ? last_entry(step, reading.field, axis) - inward : Expr(inward);
      images.push_back({index(axis) == entry, none});
      images.back().shift[axis] = high ? layer + inward : -layer - inward;
    }
  }
  return images;
}

Expr taken_at(const Tap& tap, const Dims& shift) {
  const Dims from = sum_of(shift, tap.offset, -1);
  return Term{tap.weight, tap.near ? std::optional((*tap.near)[from]) : std::nullopt, std::nullopt,
              tap.cells[from]}
      .whole();
}

/// The sum of the taps, without the terms that mirrored borders add. A long one stays a single sum node,
/// which runs as a loop.
Expr plain_sum(const std::vector<Tap>& taps, int rank) {
  Expr total = 0;
  std::vector<std::pair<Expr, std::map<Dims, Expr>>> sums;
  for (const Tap& tap : taps) {
    const bool is_weight =
        tap.weight.number() || (tap.weight.node()->op == ir::Op::cast && tap.weight.node()->args[0]->param);
    if (taps.size() <= kLongestChain || tap.near || !is_weight) {
      total = plus(total, taken_at(tap, Dims::filled(rank, 0)));
      continue;
    }
    if (sums.empty() || sums.back().first.node() != tap.cells.node())
      sums.emplace_back(tap.cells, std::map<Dims, Expr>());
    Expr& weight =
        sums.back().second.try_emplace(sum_of(Dims::filled(rank, 0), tap.offset, -1), 0).first->second;
    weight = plus(weight, tap.weight.number() ? tap.weight : Expr(tap.weight.node()->args[0]));
  }
  for (const auto& [cells, weights] : sums) total = plus(total, ir::weighted_sum(cells, weights));
  return total;
}

}  // namespace

std::int64_t depth_of(const ForwardStep& step, const Reading& reading, const Dims& offset, int axis,
                      bool high) {
  const std::int64_t longer = step.program.fields[reading.model].extra_faces()[axis] -
                              step.program.fields[reading.field].extra_faces()[axis];
  return high ? reading.reach.high[axis] + longer + offset[axis] : reading.reach.low[axis] - offset[axis];
}

std::optional<Borders> tap_borders(const ForwardStep& step, const Reading& reading, const Dims& offset) {
  Borders borders;
  for (int axis = 0; axis < offset.size(); ++axis) {
    const bool overhangs = std::max(reading.reach.low[axis], reading.reach.high[axis]) > 0;
    const bool is_ring = !overhangs && step.program.fields[reading.model].extra_faces()[axis] ==
                                           step.program.fields[reading.field].extra_faces()[axis];
    const auto wraps = [&](bool high) { return mode_of(step, reading, axis, high) == BorderMode::wrap; };
    const bool crosses = (wraps(false) && depth_of(step, reading, offset, axis, false) > 0) ||
                         (wraps(true) && depth_of(step, reading, offset, axis, true) > 0);
    if (crosses && !is_ring) return std::nullopt;
    borders.emplace_back(crosses || (is_ring && wraps(false) && wraps(true)) ? Border(BorderMode::wrap)
                         : overhangs                                         ? Border()
                                                                             : Border::constant(0));
  }
  return borders;
}

std::int64_t mirror_depth(const ForwardStep& step, const Reading& reading, const Dims& offset, int axis) {
  std::int64_t deepest = 0;
  for (const bool high : {false, true}) {
    const BorderMode mode = mode_of(step, reading, axis, high);
    if (mode == BorderMode::reflect || mode == BorderMode::symmetric)
      deepest = std::max(deepest, depth_of(step, reading, offset, axis, high));
  }
  return deepest;
}

Expr gathered(const ForwardStep& step, Draft& draft, const Reading& reading, const std::vector<Tap>& taps) {
  const int rank = reading.reach.low.size();
  const auto depths = [&](const Tap& tap, int axis) {
    const auto depth = [&](bool high) {
      return analysis::is_mirror(mode_of(step, reading, axis, high))
                 ? depth_of(step, reading, tap.offset, axis, high)
                 : 0;
    };
    return Sides<std::int64_t>(depth(false), depth(true));
  };
  analysis::Margin deepest = analysis::Margin::none(rank);
  std::int64_t mirrored_terms = 0;
  for (const Tap& tap : taps) {
    std::int64_t places = 1;
    for (int axis = 0; axis < rank; ++axis) {
      const auto [low, high] = depths(tap, axis);
      deepest.low[axis] = std::max(deepest.low[axis], low);
      deepest.high[axis] = std::max(deepest.high[axis], high);
      places *= 1 + std::clamp<std::int64_t>(low, 0, kMostMirroredTerms) +
                std::clamp<std::int64_t>(high, 0, kMostMirroredTerms);
    }
    mirrored_terms += places - 1;
  }
  Expr total = plain_sum(taps, rank);
  // A tap that wraps at one end must not show beyond the other.
  const bool wraps_by_half = std::ranges::any_of(step.borders[reading.field], [](const Sides<Border>& sides) {
    return (sides.low.mode == BorderMode::wrap) != (sides.high.mode == BorderMode::wrap);
  });
  if (mirrored_terms > kMostMirroredTerms && !wraps_by_half && !reading.ordered) {
    for (int axis = 0; axis < rank; ++axis) {
      const std::vector<Image> images =
          images_along(step, reading, axis, {deepest.low[axis], deepest.high[axis]});
      if (images.size() == 1) continue;
      const Field beyond = draft.temp("beyond", step.adjoint_type(reading.field), reading.field);
      draft.assign(beyond, total, reading.field);
      total = 0;
      for (const Image& image : images) total = plus(total, only_where(image.where, beyond[image.shift]));
    }
    return total;
  }
  for (const Tap& tap : taps) {
    std::vector<Image> images{{std::nullopt, Dims::filled(rank, 0)}};
    for (int axis = 0; axis < rank; ++axis) {
      for (const Image& known : std::exchange(images, {})) {
        for (const Image& more : images_along(step, reading, axis, depths(tap, axis)))
          images.push_back({both(known.where, more.where), sum_of(known.shift, more.shift)});
      }
    }
    for (const Image& image : std::span(images).subspan(1))
      total = plus(total, only_where(image.where, taken_at(tap, image.shift)));
  }
  return total;
}

}  // namespace stencilc::derivatives
