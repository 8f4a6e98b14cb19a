// The method for the mean along a line.

namespace stencilc::filters::kernels {

// The quotient of a division. Where it can neither overflow nor underflow, one correction gives the same
// bits.
static inline f64 divided(f64 sum, f64 size, f64 reciprocal) {
  if (kSame<Cell, f64>) return sum / size;
  const f64 guess = sum * reciprocal;
  const f64 quotient = __fma_rn(__fma_rn(-guess, size, sum), reciprocal, guess);
  return quotient == quotient ? quotient : guess;
}

static inline void line_chunk(const Job& job, const auto& line, const Cell* at, Cell* to, int step, i64 place,
                              bool is_last) {
  const int size = line.size;
  const f64 reciprocal = weight_at(job, line.weights);
  const auto emit = [&](int j, f64 sum) { to[j * step] = settled(divided(sum, size, reciprocal), is_last); };
  if (size <= kShortBox) {
    f64 sums[kChunk] = {};
    slide(at, step, size, [&](int, int j, f64 value) { sums[j] += value; });
    SC_UNROLL
    for (int j = 0; j < kChunk; ++j) emit(j, sums[j]);
    return;
  }
  // A chunk may lie in two blocks.
  SC_ROLLED
  for (int done = 0, end = size - place % size; done < kChunk; done += end, end = size) {
    boxes<1>(
        lesser(kChunk - done, end), end, size, [&](int i) -> f64 { return at[(done + i) * step]; },
        [&](int j, f64 sum) { emit(done + j, sum); });
  }
}

}  // namespace stencilc::filters::kernels
