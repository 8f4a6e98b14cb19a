// The method for a line of weights. Cells whose weights are equal or opposite are paired first.

namespace stencilc::filters::kernels {

static inline void line_chunk(const Job& job, const auto& line, const Cell* at, Cell* to, int step, i64 place,
                              bool is_last) {
  const int size = line.size;
  f64 sums[kChunk];
  const int first = line.symmetry != 0 ? size / 2 : size - 1;
  const f64 leading = weight_at(job, line.weights + first);
  SC_UNROLL
  for (int j = 0; j < kChunk; ++j) sums[j] = f64(at[(first + j) * step]) * leading;
  if (line.symmetry == 0) {
    slide(at, step, first,
          [&](int k, int j, f64 value) { sums[j] += value * weight_at(job, line.weights + k); });
  } else {
    // A second window slides down from the far end.
    const f64 sign = line.symmetry;
    const Cell* const far = at + (size - 1) * step;
    f64 low[kChunk];
    f64 high[kChunk];
    SC_UNROLL
    for (int j = 1; j < kChunk; ++j) low[j - 1] = at[(j - 1) * step], high[j] = far[j * step];
    SC_ROLLED
    for (int k = 0; k < first;) {
      SC_UNROLL
      for (int turn = 0; turn < kChunk; ++turn, ++k) {
        if (k == first) break;
        low[(turn + kChunk - 1) % kChunk] = at[(k + kChunk - 1) * step];
        high[(kChunk - turn) % kChunk] = far[-k * step];
        const f64 weight = weight_at(job, line.weights + k);
        SC_UNROLL
        for (int j = 0; j < kChunk; ++j)
          sums[j] += __fma_rn(high[(kChunk + j - turn) % kChunk], sign, low[(turn + j) % kChunk]) * weight;
      }
    }
  }
  SC_UNROLL
  for (int j = 0; j < kChunk; ++j) to[j * step] = settled(sums[j], is_last);
}

}  // namespace stencilc::filters::kernels
