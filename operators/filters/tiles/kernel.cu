// The kernel that takes an array tile by tile.

namespace stencilc::filters::kernels {

static inline void tiles(const Job& job, Cell* cells) {
  u32 tile = blockIdx.x;
  do {
    const u32 band = tile / u32(job.tiles_x);
    const u32 batch = job.outer_count == 0 ? 0 : band / u32(job.tiles_y);
    const Corner corner{i64(band - batch * u32(job.tiles_y)) * job.rows,
                        i64(tile - band * u32(job.tiles_x)) * job.cols, batch};
    for_both<Job>(job.stages, job.stage_count, [&]<class Stage>(const Stage& stage, int i) {
      if (i > 0 || kSpills) __syncthreads();
      load_tile(job, stage, corner, cells);
      __syncthreads();
      store_tile(job, stage, corner, filter_tile(job, stage, corner, cells));
    });
  } while (kSpills && (tile += gridDim.x) < job.tiles);
}

}  // namespace stencilc::filters::kernels

using namespace stencilc::filters::kernels;

extern "C" __global__ void __launch_bounds__(kTileThreads, 4) sc_tiles(const __grid_constant__ TileJob job) {
  SC_SHARED(shared);
  tiles(static_cast<const Job&>(job),
        kSpills ? static_cast<Cell*>(job.spill) + blockIdx.x * job.buffer : reinterpret_cast<Cell*>(shared));
}
