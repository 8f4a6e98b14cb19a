// Filters a tile by up to two lines. The method's `line_chunk` makes a chunk of results, of which the first has
// the coordinate `place`.

namespace stencilc::filters::kernels {

// Returns the buffer that has the results.
template <class Stage>
static inline const Cell* filter_tile(const Job& job, const Stage& stage, Corner corner, Cell* cells) {
  int height = job.rows + stage.halo_y;
  int pixels = job.cols + stage.halo_x;
  for_both<Stage>(stage.lines, stage.line_count, [&](const auto& line, int i) {
    const Cell* const from = cells + (i == 0 ? 0 : job.second);
    Cell* const to = cells + (i == 0 ? job.second : 0);
    const int step = line.along_y ? job.pitch : job.channels;
    height = line.along_y ? job.rows : height;
    pixels = line.along_y ? pixels : job.cols;
    for_each_chunk<kChunk>(job, line.along_y, height, pixels, [&](int offset, int first, int lane) {
      if (line.refill && (line.along_y ? u64((corner.x - stage.x.before) * job.channels + lane) >=
                                             u64(job.x.size * job.channels)
                                       : u64(corner.y - stage.y.before + lane) >= u64(job.y.size))) {
        SC_ROLLED
        for (int j = 0; j < kChunk; ++j) to[offset + j * step] = fill_of(stage);
      } else {
        line_chunk(job, line, from + offset, to + offset, step, (line.along_y ? corner.y : corner.x) + first,
                   i + 1 == stage.line_count);
      }
    });
    __syncthreads();
  });
  return cells + (stage.line_count == 1 ? job.second : 0);
}

}  // namespace stencilc::filters::kernels
