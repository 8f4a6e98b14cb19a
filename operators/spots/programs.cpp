#include "spots/programs.hpp"

#include <fmt/format.h>

namespace stencilc::operators::spots {
namespace {

// A cell slides down a strip of the frame with a sum for each column, and along each row with their sum. On a
// GPU the strip is narrow and its loops are unrolled, so that the sums are registers.
constexpr const char* kDetect = R"(
field bits, excluded, resolution: u32[1D]
param snr_squared: f64
param threshold: i64
const saturated = 2^21
# A sum of squares has the number of its pixels above it.
const one_pixel = 2^52
let height = frame.extent(0)
let width = frame.extent(1)
let bit(word, y, x) = bit_and(shift_right(word, (y * width + x) % 32), 1) != 0
let is_valid(y, x) = select(masked, mask.at(y, x) == 0, true)
let is_background(v, y, x) = select(wide, v < saturated and v > -saturated, true) and is_valid(y, x) and
                             select(second, not bit(excluded.at((y * width + x) // 32), y, x), true)

each w in bits { bits = 0 }

each band in 0..(frame.extent(0) + rows - 1) // rows, strip in 0..(frame.extent(1) + columns - 1) // columns {
  let top = band * rows
  let left = strip * columns - bx
  var sums[columns + 2 * bx]: i32 = 0
  var squares[columns + 2 * bx]: i64 = 0
  for y in max(top - 2 * by, -by)..min(top + rows, height) {
    for leaving in 0..2 {
      let line = select(leaving, y - by - 1, y + by)
      if select(leaving, line >= max(top - by, 0), line < height) {
        for k in select(unrolled, 0, max(-left, 0))..select(unrolled, columns + 2 * bx, min(columns + 2 * bx, width - left)) {
          let x = select(unrolled, min(max(left + k, 0), width - 1), left + k)
          let v = frame.at(line, x)
          let counts = is_background(v, line, x) and select(unrolled, x == left + k, true)
          let kept = select(counts, i32(v), 0)
          sums.at(k) += (1 - 2 * leaving) * kept
          squares.at(k) += (1 - 2 * leaving) * (i64(kept)^2 + select(counts, one_pixel, 0))
        }
      }
    }
    if y >= top {
      var window_sum = sum(k in 0..2 * bx: sums.at(k)) + i32(0)
      var window_squares = sum(k in 0..2 * bx: squares.at(k)) + i64(0)
      for k in 0..select(unrolled, columns, min(columns, width - left - bx)) {
        window_sum += sums.at(k + 2 * bx)
        window_squares += squares.at(k + 2 * bx)
        let x = left + bx + k
        let v = frame.at(y, select(unrolled, min(x, width - 1), x))
        if v >= threshold and select(unrolled, x < width, true) {
          let own = is_background(v, y, x)
          let n = i32(window_squares // 2^26 // 2^26) - own
          let s = window_sum - select(own, i32(v), 0)
          let q = bit_and(window_squares, one_pixel - 1) - select(own, i64(v)^2, 0)
          let d = n * i64(v) - s
          let stands_out = d > 0 and f64(d)^2 * (n - 1) > snr_squared * n * f64(n * q - i64(s)^2)
          if stands_out or select(wide, v >= saturated, false) {
            if is_valid(y, x) and select(limited, not bit(resolution.at((y * width + x) // 32), y, x), true) {
              atomic_or(bits.at((y * width + x) // 32), shift_left(u32(1), (y * width + x) % 32))
            }
          }
        }
        window_sum -= sums.at(k)
        window_squares -= squares.at(k)
      }
    }
  }
}
)";

// Strong pixels are numbered in flat order. Each spot's lowest number becomes the root of its tree.
constexpr const char* kExtract = R"(
field bits: u32[1D]
field before, place, parent, kept: i32[1D]
field sums, table: i64[2D]
field counts: i64[1D]
param min_pixels, max_pixels: i64
let width = i32(frame.extent(1))
let last = bits.extent(0) - 1
# The last word may have bits beyond the frame.
let word_at(w) = bit_and(bits.at(w), shift_right(u32(0xffffffff), max(32 * w + 32 - frame.extent(0) * width, 0)))

each w in before { before = popcount(word_at(w)) }
before = scan(before, exclusive=true)
let strong = i64(before.at(last)) + popcount(word_at(last))
let is_used(s) = s < strong and strong <= place.extent(0)

each w in bits {
  var word = word_at(w)
  var s = before
  while word != 0 and is_used(s) {
    place.at(s) = 32 * w + trailing_zeros(word)
    parent.at(s) = s
    word = bit_and(word, word - 1)
    s += 1
  }
}

each s in place {
  if is_used(s) {
    let x = place % width
    const start = [0, 0, 0, -2^63, 0, 2^31, 0, 0, 0, 0]
    for column in 0..10 { sums.at(s, column) = start[column] }
    const up = [0, 1, 1, 1]
    const aside = [-1, -1, 0, 1]
    for n in 0..4 {
      let other = place - up[n] * width + aside[n]
      if other >= 0 and x + aside[n] >= 0 and x + aside[n] < width {
        let word = bits.at(other // 32)
        if bit_and(shift_right(word, other % 32), 1) != 0 {
          var a = i32(s)
          var b = before.at(other // 32) + i32(popcount(bit_and(word, shift_left(u32(1), other % 32) - 1)))
          # Climbs from the higher of the two, and hangs it under the lower on the way.
          while a != b {
            let lower = min(a, b)
            let higher = max(a, b)
            a = atomic_min(parent.at(higher), lower)
            b = select(a == higher, a, lower)
          }
        }
      }
    }
  }
}

each s in place {
  if is_used(s) {
    var root = parent
    while parent.at(root) != root {
      root = parent.at(parent.at(root))
      atomic_min(parent, root)
    }
    let y = place // width
    let x = place % width
    let v = i64(frame.at(y, x))
    atomic_add(sums.at(root, 1), 1)
    atomic_add(sums.at(root, 2), v)
    atomic_max(sums.at(root, 3), v)
    atomic_min(sums.at(root, 5), x)
    atomic_max(sums.at(root, 6), y)
    atomic_max(sums.at(root, 7), x)
    atomic_add(sums.at(root, 8), v * y)
    atomic_add(sums.at(root, 9), v * x)
  }
}

let is_spot(s) = is_used(s) and parent.at(s) == s and sums.at(s, 1) >= min_pixels and sums.at(s, 1) <= max_pixels
each s in kept { kept = is_spot(s) }
kept = scan(kept)

each s in kept {
  if is_spot(s) {
    for column in 0..10 {
      table.at(kept - 1, column) = select(column == 0, place, select(column == 4, place // width, sums.at(s, column)))
    }
  }
  if s == kept.extent(0) - 1 {
    counts.at(0) = strong
    counts.at(1) = kept
  }
}
)";

}  // namespace

const char* const kResolutionProgram = R"(
field bits: u32[1D]
param height, width: i64
param beam_row, beam_col, distance, pixel_size, wavelength, d_min, d_max: f64
each w in bits {
  var word: u32 = 0
  for flat in 32 * w..min(32 * w + 32, height * width) {
    let radius_squared = ((flat // width - beam_row)^2 + (flat % width - beam_col)^2) * pixel_size^2
    let path = sqrt(distance^2 + radius_squared)
    let d = wavelength / (2 * sqrt(radius_squared / (2 * path * (path + distance))))
    word = bit_or(word, shift_left(u32(d < d_min or d > d_max), flat % 32))
  }
  bits = word
}
)";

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
  return fmt::format("field frame: {}[2D]", name_of(type)) + kExtract;
}

}  // namespace stencilc::operators::spots
