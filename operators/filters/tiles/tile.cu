// Loads and stores a tile, and shares its cells out among a block's threads.

namespace stencilc::filters::kernels {

// Calls `visit(item, i)` for a job's stages, or a stage's lines.
template <class Owner, class T, class Visit>
static inline void for_both(const T (&items)[2], int count, Visit visit) {
#ifdef SC_FIXED
  if (count > 0) visit(static_cast<const typename Owner::First&>(items[0]), 0);
  if (count > 1) visit(static_cast<const typename Owner::Second&>(items[1]), 1);
#else
  SC_ROLLED
  for (int i = 0; i < count; ++i) visit(items[i], i);
#endif
}

struct Corner {
  i64 y;
  i64 x;
  u32 batch;
};

// Calls `visit(pixel, channel, column, first_row, last_row)`, so that a warp lies along a row.
template <class Visit>
static inline void for_each_column(const Job& job, int height, int pixels, Visit visit) {
  const u32 width = pixels * job.channels;
  const u32 bands = greater(kTileThreads / width, 1U);
  const int band_rows = (height + bands - 1) / bands;
  for (u32 item = threadIdx.x; item < width * bands; item += kTileThreads) {
    const u32 band = item / width;
    const u32 column = item - band * width;
    const u32 pixel = job.channels == 1 ? column : column / job.channels;
    visit(pixel, column - pixel * job.channels, column, band * band_rows,
          lesser<int>((band + 1) * band_rows, height));
  }
}

static inline void load_tile(const Job& job, const auto& stage, Corner corner, Cell* cells) {
  const int height = job.rows + stage.halo_y;
  const i64 top = corner.y - stage.y.before;
  const Cell fill = fill_of(stage);
  SC_ROLLED
  for (int plane = 0; plane < stage.planes; ++plane, cells += job.plane) {
    const In* in = static_cast<const In*>(job.in);
    bool inside = true;
    u32 batch = corner.batch;
    SC_ROLLED
    for (int i = 0, rest = plane; i < job.outer_count;
         batch /= u32(job.outer[i].size), rest /= stage.outer[i++].window) {
      const TileReach& reach = stage.outer[i];
      const i64 place = position(job, job.outer[i], reach,
                                 i64(batch % u32(job.outer[i].size)) + rest % reach.window - reach.before);
      inside = inside && place >= 0;
      in += place * job.outer[i].from;
    }
    for_each_column(
        job, height, job.cols + stage.halo_x, [&](int pixel, int channel, int column, int row, int stop) {
          const i64 x = position(job, job.x, stage.x, corner.x + pixel - stage.x.before);
          const In* const line = in + x * job.x.from + channel;
          // This many loads are on their way at once. The last group overlaps the one before.
          constexpr int kAhead = 9;
          if (inside && x >= 0 && top + row >= 0 && top + stop <= job.y.size && stop - row >= kAhead) {
            SC_ROLLED
            for (; row < stop; row += kAhead) {
              row = lesser(row, stop - kAhead);
              const In* from = line + (top + row) * job.y.from;
              In values[kAhead];
              SC_UNROLL
              for (int j = 0; j < kAhead; ++j, from += job.y.from) values[j] = __ldg(from);
              SC_UNROLL
              for (int j = 0; j < kAhead; ++j)
                cells[(row + j) * job.pitch + column] = cell_of(values[j], stage);
            }
          }
          _Pragma("unroll 2") for (; row < stop; ++row) {
            const i64 y = position(job, job.y, stage.y, top + row);
            cells[row * job.pitch + column] =
                inside && x >= 0 && y >= 0 ? cell_of(line[y * job.y.from], stage) : fill;
          }
        });
  }
}

static inline void store_tile(const Job& job, const auto& stage, Corner corner, const Cell* cells) {
  Out* out = static_cast<Out*>(job.out) + corner.y * job.y.to + corner.x * job.x.to;
  SC_ROLLED
  for (int i = 0; i < job.outer_count; corner.batch /= u32(job.outer[i++].size))
    out += corner.batch % u32(job.outer[i].size) * job.outer[i].to;
  const int rows = lesser<i64>(job.rows, job.y.size - corner.y);
  for_each_column(job, job.rows, job.cols, [&](int pixel, int channel, int column, int row, int stop) {
    if (corner.x + pixel >= job.x.size) return;
    stop = lesser(stop, rows);
    Out* to = out + row * job.y.to + pixel * job.x.to + channel;
    const Cell* from = cells + row * job.pitch + column;
    if (merges(stage)) {
      _Pragma("unroll 2") for (; row < stop; ++row, to += job.y.to, from += job.pitch)* to =
          merged(*to, output_of(*from, stage), stage);
    } else {
      _Pragma("unroll 8") for (; row < stop; ++row, to += job.y.to, from += job.pitch)* to =
          output_of(*from, stage);
    }
  });
}

// Calls `visit(offset, first, lane)` for each chunk of `Chunk` results along an axis. A warp lies across that
// axis, whose pitch is odd, and `lane` counts across it in cells.
template <int Chunk, class Visit>
static inline void for_each_chunk(const Job& job, bool along_y, int height, int pixels, Visit visit) {
  const u32 lanes = along_y ? pixels * job.channels : height;
  const u32 items = along_y ? lanes * (height / Chunk) : lanes * job.channels * (pixels / Chunk);
  for (u32 item = threadIdx.x; item < items; item += kTileThreads) {
    const u32 rest = item / lanes;
    const u32 lane = item - rest * lanes;
    const u32 chunk = along_y || job.channels == 1 ? rest : rest / job.channels;
    const int first = chunk * Chunk;
    visit(along_y ? first * job.pitch + lane : lane * job.pitch + (first - chunk) * job.channels + rest,
          first, lane);
  }
}

// Calls `visit(address, length)` for each run of the window.
template <class Visit>
static inline void for_each_run(const Job& job, const TileStage& stage, const Cell* at, Visit visit) {
#ifdef SC_FIXED
  SC_RUNS
#else
  const i64* run = job.tables + stage.runs;
  SC_ROLLED
  for (int i = 0; i < stage.run_count; ++i, run += 2) visit(at + int(__ldg(run)), int(__ldg(run + 1)));
#endif
}

}  // namespace stencilc::filters::kernels
