// Filters a tile by a window that is no line. The method's `window_chunk` makes `kWindowChunk` results.

namespace stencilc::filters::kernels {

// Returns the buffer that has the results.
static inline const Cell* filter_tile(const Job& job, const TileStage& stage, Corner, Cell* cells) {
  for_each_chunk<kWindowChunk>(job, false, job.rows, job.cols, [&](int offset, int, int) {
    window_chunk(job, stage, cells + offset, cells + job.second + offset, job.channels);
  });
  __syncthreads();
  return cells + job.second;
}

}  // namespace stencilc::filters::kernels
