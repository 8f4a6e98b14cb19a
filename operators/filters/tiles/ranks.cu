// The method for a rank in any footprint. A small one on a large array gets a selection network instead.

namespace stencilc::filters::kernels {

constexpr int kWindowChunk = 1;

// Bisects the keys. Each count also moves a bound to the nearest key that the window has.
static inline void window_chunk(const Job& job, const TileStage& stage, const Cell* at, Cell* to, int step) {
  const auto for_each_key = [&](auto visit) {
    for_each_run(job, stage, at, [&](const Cell* run, int length) {
      _Pragma("unroll 4") for (int k = 0; k < length; ++k) visit(run[k * step]);
    });
  };
  Cell low = ~Cell(0);
  Cell high = 0;
  for_each_key([&](Cell key) { low = lesser(low, key), high = greater(high, key); });
  if (kIsFloat<Work> && low == 0) high = 0;
  while (low < high) {
    const Cell middle = low + (high - low) / 2;
    Cell below = low;
    Cell above = high;
    int count = 0;
    for_each_key([&](Cell key) {
      if (key <= middle)
        ++count, below = greater(below, key);
      else
        above = lesser(above, key);
    });
    if (count > stage.rank)
      high = below;
    else
      low = above;
  }
  *to = low;
}

}  // namespace stencilc::filters::kernels
