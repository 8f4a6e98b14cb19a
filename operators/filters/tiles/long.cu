// The kernel for a mean or a minimum along a line whose window is too long for tiles.

namespace stencilc::filters::kernels {

// A thread takes a piece of one block of one line, straight from the input. `tiles_x` counts a block's
// pieces, and `tiles_y` a line's.
static inline void long_box(const TileJob& job) {
  i64 rest = i64(blockIdx.x) * kTileThreads + threadIdx.x;
  if (rest >= job.tiles) return;
  const TileStage& stage = job.stages[0];
  const bool along_y = stage.lines[0].along_y;
  const TileAxis& axis = along_y ? job.y : job.x;
  const TileReach& reach = along_y ? stage.y : stage.x;
  const In* in = static_cast<const In*>(job.in);
  Out* out = static_cast<Out*>(job.out);
  const auto step_along = [&](const TileAxis& other) {
    in += rest % other.size * other.from;
    out += rest % other.size * other.to;
    rest /= other.size;
  };
  step_along({job.channels, 1, 1});
  step_along(along_y ? job.x : job.y);
  const i64 piece = rest % job.tiles_y;
  rest /= job.tiles_y;
  for (int i = 0; i < job.outer_count; ++i) step_along(job.outer[i]);

  const int size = reach.window;
  const int within = piece % job.tiles_x * kLongChunks * kChunk;
  const i64 first = piece / job.tiles_x * size + within;
  if (first >= axis.size) return;
  const Cell fill = fill_of(stage);
  const auto read = [&](int i) -> Value {
    const i64 place = position(job, axis, reach, first + i - reach.before);
    return place < 0 ? fill : cell_of(in[place * axis.from], stage);
  };
  const int count = lesser<i64>(lesser(kLongChunks * kChunk, size - within), axis.size - first);
  boxes<kLongChunks>(count, size - within, size, read, [&](int j, Value total) {
    Out& cell = out[(first + j) * axis.to];
    const Out result = output_of(kKeyed ? total : total / size, stage);
    cell = merges(stage) ? merged(cell, result, stage) : result;
  });
}

}  // namespace stencilc::filters::kernels

using namespace stencilc::filters::kernels;

extern "C" __global__ void __launch_bounds__(kTileThreads, 4) sc_tiles(const __grid_constant__ TileJob job) {
  long_box(job);
}
