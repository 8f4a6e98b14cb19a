// The methods for the least key along a line, and in any footprint. A maximum has flipped keys.

namespace stencilc::filters::kernels {

static inline void take_least(Cell (&least)[kChunk], const Cell* at, int step, int size) {
  if (size <= kShortBox)
    return slide(at, step, size, [&](int, int j, Cell key) { least[j] = lesser(least[j], key); });
  boxes<1>(
      kChunk, kChunk, size, [&](int i) { return at[i * step]; },
      [&](int j, Cell key) { least[j] = lesser(least[j], key); });
}

static inline void line_chunk(const Job& job, const auto& line, const Cell* at, Cell* to, int step, i64 place,
                              bool is_last) {
  const int size = line.size;
  Cell least[kChunk];
  SC_UNROLL
  for (int j = 0; j < kChunk; ++j) least[j] = kIdentity;
  take_least(least, at, step, size);
  SC_UNROLL
  for (int j = 0; j < kChunk; ++j) to[j * step] = least[j];
}

constexpr int kWindowChunk = kChunk;

static inline void window_chunk(const Job& job, const TileStage& stage, const Cell* at, Cell* to, int step) {
  Cell least[kChunk];
  SC_UNROLL
  for (int j = 0; j < kChunk; ++j) least[j] = kIdentity;
  for_each_run(job, stage, at, [&](const Cell* run, int length) { take_least(least, run, step, length); });
  SC_UNROLL
  for (int j = 0; j < kChunk; ++j) to[j * step] = least[j];
}

}  // namespace stencilc::filters::kernels
