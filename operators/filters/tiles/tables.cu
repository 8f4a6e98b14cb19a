// The methods for a table of weights: their sum of products, or the extreme of the cells with the weights added.

namespace stencilc::filters::kernels {

constexpr int kWindowChunk = kChunk;

static inline void window_chunk(const Job& job, const TileStage& stage, const Cell* at, Cell* to, int step) {
  f64 results[kChunk] = {};
  i64 weights = stage.weights;
  for_each_run(job, stage, at, [&](const Cell* run, int length) {
    slide(run, step, length, [&](int k, int j, f64 value) {
      const f64 weight = weight_at(job, weights + k);
#ifdef SC_SUMS
      results[j] += value * weight;
#else
      const f64 sum = value + weight;
      const f64 own = kSame<In, f32> ? f32(sum) : kIsFloat<In> ? sum : wrapped(sum, stage.range);
      if (weights + k == stage.weights) results[j] = sum;
      else if ((stage.flip != 0 ? own > results[j] : own < results[j]) || own != own) results[j] = own;
#endif
    });
    weights += length;
  });
  SC_UNROLL
  for (int j = 0; j < kChunk; ++j) to[j * step] = settled(results[j], true);
}

}  // namespace stencilc::filters::kernels
