// Every metric splits into a cost between two rows and a cost across a row. So each row that has targets
// offers each column one candidate, and the winning row never goes back as one walks down a column. The
// search takes a few rows, then eight times as many and so on, each between the winners of the samples around
// it.
//
// Columns are counted in words of 32 that are aligned in the whole raster. A source has an empty word at
// each end, which stands for all columns beyond. Rows with targets are taken in groups of four.
#include "proximity/programs.hpp"

#include <fmt/format.h>

namespace stencilc::operators::proximity {
namespace {

/// c(0) + z * (c(1) + z * (...))
std::string series(int terms, const std::function<std::string(int)>& c) {
  std::string text = c(terms - 1);
  for (int i = terms - 2; i >= 0; --i) text = fmt::format("{} + z * ({})", c(i), text);
  return text;
}

/// The sines and angles are our own, since libraries' differ between targets.
std::string metric_functions(Metric metric) {
  const std::string sine =
      series(11, [](int i) { return fmt::format("(-1)^{} / product(n in 1..{}: n)", i, 2 * i + 2); });
  const std::string arctangent = series(12, [](int i) { return fmt::format("(-1)^{} / {}", i, 2 * i + 1); });
  return fmt::format(R"(
const flat = {}
const sphere = {}
let sine_over_angle(z) = {}
let arctangent_over_tangent(z) = {}
)",
                     metric == Metric::manhattan, metric == Metric::great_circle, sine, arctangent) +
         R"(
let lesser(a, b) = select(a < b, a, b)
let greater(a, b) = select(a > b, a, b)
let halved(t) = t / (1 + sqrt(1 + t^2))
let arctangent(t) = let(u = halved(halved(t)): 4 * u * arctangent_over_tangent(u^2))
# Of a point in the first quadrant.
let angle(x, y) = let(a = arctangent(select(y < x, y, x) / select(y < x, x, y)): select(y < x, a, pi / 2 - a))

let haversine(degrees) = let(u = degrees * (pi / 360): (u * sine_over_angle(u^2))^2)
let cost(d) = select(flat, abs(d), select(sphere, haversine(d), d^2))
let apart(a, b) = select(sphere, lesser(abs(a - b), 360 - abs(a - b)), abs(a - b))
let arc(h) = 2 * 6378137 * angle(sqrt(1 - h), sqrt(h))
let length(c) = f32(select(flat, c, select(sphere, arc(lesser(c, 1)), sqrt(c))))

field bits: u32[2D]
field before, after: i32[2D]
field rank, rows: i32[1D]
field source_x, source_y, source_weight, query_x, query_y, query_weight: f64[1D]
param first_word, word_shift: i64
let filled = rank.at(rank.extent(0) - 1)
let groups = (filled + 3) // 4
let source_word(w) = min(max(w, 0), bits.extent(1) - 1)
)";
}

constexpr const char* kSurvey = R"(
field bits: u32[2D]
field before, after, ends: i32[2D]
field rank, rows: i32[1D]
param shift: i64

each r in 0..bits.extent(0), w in 0..bits.extent(1) {
  let start = 32 * w - shift
  var word: u32 = 0
  for c in max(start, 0)..min(start + 32, raster.extent(1)) {
    let value = raster.at(r, c)
    var hit = not chosen and value != 0 and (not fractional or abs(value) < inf)
    if chosen {
      for t in 0..wanted.extent(0) { hit = hit or value == wanted.at(t) }
    }
    word = bit_or(word, shift_left(u32(hit), c - start))
  }
  bits.at(r, w) = word
}

# The nearest targets outside each word, or -1.
each r in 0..bits.extent(0) {
  var last: i32 = -1
  var first: i32 = -1
  for w in 0..bits.extent(1) {
    let back = bits.extent(1) - 1 - w
    let ahead = bits.at(r, w)
    let behind = bits.at(r, back)
    before.at(r, w) = last
    after.at(r, back) = first
    last = select(ahead != 0, i32(32 * w + 31 - leading_zeros(ahead)), last)
    first = select(behind != 0, i32(32 * back + trailing_zeros(behind)), first)
  }
  ends.at(r, 0) = first
  ends.at(r, 1) = last
  rank.at(r) = last >= 0
}

rank = scan(rank)

# The last row fills up its group.
each r in 0..bits.extent(0) {
  if ends.at(r, 0) >= 0 {
    let k = rank.at(r)
    for slot in k - 1..select(k == rank.at(rank.extent(0) - 1), (k + 3) // 4 * 4, k) { rows.at(slot) = r }
  }
}
)";

constexpr const char* kGaps = R"(
field gaps, least_gaps: f64[3D]
each w in 0..gaps.extent(0), g in 0..gaps.extent(1) // 4, b in 0..32 {
  if g < groups {
    let x = query_x.at(32 * (first_word + w) + b)
    let own = source_word(first_word + w + word_shift)
    let reach(c) = select(c >= 0, apart(x, source_x.at(c)), inf)
    var least: f64 = inf
    for k in 4 * g..4 * g + 4 {
      let r = rows.at(k)
      var nearest = lesser(reach(before.at(r, own)), reach(after.at(r, own)))
      if sphere {
        nearest = lesser(nearest, lesser(reach(after.at(r, 0)), reach(before.at(r, bits.extent(1) - 1))))
      }
      var word = bits.at(r, own)
      while word != 0 {
        nearest = lesser(nearest, apart(x, source_x.at(32 * own + trailing_zeros(word))))
        word = bit_and(word, word - 1)
      }
      let gap = cost(nearest)
      gaps.at(w, k, b) = gap
      least = lesser(least, select(sphere, source_weight.at(r), 1) * gap)
    }
    least_gaps.at(w, g, b) = least
  }
}
)";

constexpr const char* kLevel = R"(
field gaps, least_gaps: f64[3D]
field coarser, bounds: i32[4D]
field distance, allocation, direction: f32[2D]
field place: i64[2D]
param samples, stride, row_shift: i64
param width, query_shift, source_shift, first_index, raster_width: i64 = 0
param limit: f32 = inf
param span: f64
# Costs that are this close may round to one f32 distance.
const slack = select(ties, 1.01 * 2^-21, 2^-48)
let last_row = query_y.extent(0) - 1
# The first group that is not wholly above a row.
let start_of(row) = let(r = min(row + row_shift, rank.extent(0)): select(r > 0, rank.at(r - 1), 0) // 4)
let keep(old) = select(merge, old, nan)

# A GPU's block shares the gaps of a word between its rows. A CPU needs its stores in long runs.
let w = index(select(gpu, 0, 1))
let j = index(select(gpu, 1, 0))
)";

// The last level, if no winner is wanted. A cell takes eight rows, and passes over the groups that are too
// far for them all.
constexpr const char* kDistances = R"(
each outer in 0..select(gpu, gaps.extent(0), samples), inner in 0..select(gpu, samples, gaps.extent(0)), b in 0..32 {
  let low = coarser.at(w, j // ratio, 0, b)
  let high = min(max(coarser.at(w, min(j // ratio + 1, coarser.extent(1) - 1), 1, b), low + 1), groups)
  let row(i) = min(8 * j + i, last_row)
  let start = start_of(row(0))
  let top = query_y.at(row(0))
  let bottom = query_y.at(row(7))
  let least_weight = lesser(query_weight.at(row(0)), query_weight.at(row(7)))
  let offer(i, k) = cost(query_y.at(row(i)) - source_y.at(rows.at(k))) +
                    select(sphere, query_weight.at(row(i)) * source_weight.at(rows.at(k)), 1) * gaps.at(w, k, b)
  var best[8]: f64 = inf
  var most: f64 = inf
  let may_win(rise, across) = rise + select(sphere, least_weight, 1) * across <= most * (1 + slack)
  for back in 0..2 {
    for turn in max(select(back, start - high, low - start), 0)..select(back, start - low, high - start) {
      let g = select(back, start - 1 - turn, start + turn)
      let nearer = rows.at(4 * g + 3 * back)
      let between = select(back or nearer > row(7) + row_shift, cost(source_y.at(nearer) - select(back, top, bottom)), 0)
      if may_win(between, least_gaps.at(w, g, b)) {
        for k in 4 * g..4 * g + 4 {
          if may_win(between, select(sphere, source_weight.at(rows.at(k)), 1) * gaps.at(w, k, b)) {
            for i in 0..8 { best.at(i) = lesser(offer(i, k), best.at(i)) }
          }
        }
        let half(i) = greater(greater(best.at(i), best.at(i + 1)), greater(best.at(i + 2), best.at(i + 3)))
        most = greater(half(0), half(4))
      }
      if between > most { break }
    }
  }
  let out = 32 * (first_word + w) + b - query_shift
  if out >= 0 and out < width {
    for i in 0..8 {
      if 8 * j + i <= last_row {
        let found = length(best.at(i))
        let counts = best.at(i) < inf and found <= limit and select(merge, not (distance.at(row(i), out) < found), true)
        distance.at(row(i), out) = select(counts, found, keep(distance.at(row(i), out)))
      }
    }
  }
}
)";

constexpr const char* kSearch = R"(
let ones = u32(0xffffffff)
let at_or_before(r, c) = let(at = source_word(c // 32), word = bit_and(bits.at(r, at), shift_right(ones, 31 - c % 32)):
                             select(word != 0, i32(32 * at + 31 - leading_zeros(word)), before.at(r, at)))
let at_or_after(r, c) = let(at = source_word(c // 32), word = bit_and(bits.at(r, at), shift_left(ones, c % 32)):
                            select(word != 0, i32(32 * at + trailing_zeros(word)), after.at(r, at)))

each outer in 0..select(gpu, gaps.extent(0), samples), inner in 0..select(gpu, samples, gaps.extent(0)), b in 0..32 {
  let row = min(j * stride, last_row)
  let y = query_y.at(row)
  let weight = query_weight.at(row)
  let rise(r) = cost(y - source_y.at(r))
  let total(r, across) = rise(r) + select(sphere, weight * source_weight.at(r) * across, across)
  let offer(k) = total(rows.at(k), gaps.at(w, k, b))
  let least_of(g) = lesser(lesser(offer(4 * g), offer(4 * g + 1)), lesser(offer(4 * g + 2), offer(4 * g + 3)))

  # A sample's bounds must hold down to the next sample, where distances may be longer by the way there.
  let next_row = select(last, row, min(row + stride, last_row))
  let way = query_y.at(next_row) - y
  let margin = select(sphere, slack * weight / lesser(weight, query_weight.at(next_row)), slack)
  let extra = margin * select(sphere, (way * (pi / 360))^2, cost(way))
  let near(c) = c * (1 + margin) + extra
  # A diagonal line is a tie in the Manhattan metric, which the noise in the last bit must not break.
  let same(c) = select(flat, c + (c + span) * 2^-50, c)

  var low: i32 = 0
  var high = groups
  if coarser.extent(0) > 0 {
    low = coarser.at(w, j // 8, 0, b)
    high = min(max(coarser.at(w, min(j // 8 + 1, coarser.extent(1) - 1), 1, b), low + 1), groups)
  }
  let start = start_of(row)

  # Outwards from this row: `first` is the first group that is near the best, and `winner` the first with it.
  var best: f64 = inf
  var first = low
  var winner = low
  for g in max(start, low)..high {
    let least = least_of(g)
    first = select(near(least) < best, g, first)
    winner = select(same(least) < best, g, winner)
    best = lesser(least, best)
    if rise(rows.at(4 * g + 3)) > best { break }
  }
  for turn in max(start - high, 0)..start - low {
    let g = start - 1 - turn
    let least = least_of(g)
    best = lesser(least, best)
    first = select(least <= near(best), g, first)
    winner = select(least <= same(best), g, winner)
    if rise(rows.at(4 * g)) > near(best) { break }
  }

  let column = 32 * (first_word + w) + b
  let out = column - query_shift
  if not last {
    bounds.at(w, j, 0, b) = first
    bounds.at(w, j, 1, b) = winner + 1
  } else if out >= 0 and out < width {
    let found = length(best)
    var counts = best < inf and found <= limit
    if merge { counts = counts and not (distance.at(row, out) < found) }
    var r: i32 = 0
    var c: i32 = 0
    let x = query_x.at(column)
    if counts {
      for k in 4 * first..4 * high {
        let own = offer(k)
        if own <= near(best) {
          if length(own) == found {
            r = rows.at(k)
            break
          }
        }
      }
      let cost_at(t) = total(r, cost(apart(x, source_x.at(t))))
      let wins(t) = t >= 0 and length(cost_at(t)) == found
      c = at_or_before(r, column + 32 * word_shift)
      if not wins(c) { c = at_or_after(r, column + 32 * word_shift) }
      if sphere {
        if wins(after.at(r, 0)) {
          c = after.at(r, 0)
        } else if not wins(c) {
          c = before.at(r, bits.extent(1) - 1)
        }
      }
      while true {
        let previous = at_or_before(r, c - 1)
        if previous < 0 or cost_at(previous) > near(best) { break }
        if not wins(previous) { break }
        c = previous
      }
    }
    let number = first_index + r * raster_width + c
    if merge { counts = counts and not (distance.at(row, out) == found and place.at(row, out) < number) }
    if wants_place { place.at(row, out) = select(counts, number, select(merge, place.at(row, out), -1)) }
    if wants_allocation {
      let value = f32(select(counts, raster.at(r, c - source_shift), 0))
      allocation.at(row, out) = select(counts, value, keep(allocation.at(row, out)))
    }
    if wants_direction {
      let dx = source_x.at(c) - x
      let dy = source_y.at(r) - y
      let tilt = select(dx == 0, 90, angle(abs(dx), abs(dy)) * (180 / pi))
      let bearing = select(dx > 0, 90, 270) + select((dx > 0) == (dy > 0), tilt, -tilt)
      direction.at(row, out) = select(counts, f32(select(dx == 0 and dy == 0, 0, bearing)), keep(direction.at(row, out)))
    }
    if wants_distance { distance.at(row, out) = select(counts, found, keep(distance.at(row, out))) }
  }
}
)";

}  // namespace

const char* const kClearProgram = R"(
field distance, allocation, direction: f32[2D]
field place: i64[2D]
each i, j in distance { distance = nan }
each i, j in allocation { allocation = nan }
each i, j in direction { direction = nan }
each i, j in place { place = -1 }
)";

const char* const kWorstProgram = R"(
field distance: f32[2D]
field worst: f32[2D]
each band in 0..worst.extent(0), c in 0..distance.extent(1) {
  var most: f32 = 0
  for r in 256 * band..min(256 * band + 256, distance.extent(0)) { most = max(most, distance.at(r, c)) }
  worst.at(band, c) = select(most == most, most, inf)
}
)";

std::string survey_program(Type type, bool chosen_values) {
  return fmt::format(
             "field raster: {0}[2D]\nfield wanted: {0}[1D]\nconst chosen = {1}\nconst fractional = {2}\n",
             name_of(type), chosen_values, is_float(type)) +
         kSurvey;
}

std::string gaps_program(Metric metric) { return metric_functions(metric) + kGaps; }

std::string search_program(const SearchForm& form) {
  const bool last = form.last;
  return metric_functions(form.metric) +
         fmt::format(R"(
field raster: {}[2D]
const ratio = {}
const gpu = {}
const last = {}
const ties = {}
const merge = {}
const wants_distance = {}
const wants_allocation = {}
const wants_direction = {}
const wants_place = {}
)",
                     name_of(last ? form.allocation.value_or(Type::u8) : Type::u8), kFinestStride / 8,
                     form.gpu, last, form.ties(), last && form.merge, last && form.distance,
                     last && form.allocation, last && form.direction, last && form.place) +
         kLevel + (last && !form.ties() ? kDistances : kSearch);
}

}  // namespace stencilc::operators::proximity
