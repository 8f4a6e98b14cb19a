// Built once for each instruction set, whose function STENCILC_LOOPS names.
#include "filters/simd/fourier.hpp"
#include "filters/simd/moves.hpp"
#include "filters/simd/ranks.hpp"
#include "filters/simd/sums.hpp"

namespace stencilc::filters::kernels {

template <class... Jobs>
static constexpr FamilyLoops<Family<Jobs...>> family_loops(Family<Jobs...> /*family*/) {
  return {JobLoop<Jobs>{run}...};
}

const Loops& STENCILC_LOOPS() {
  static constexpr Loops kLoops{
      family_loops(MemoryJobs()),
      family_loops(BitJobs()),
      family_loops(LabelJobs()),
      family_loops(BoxJobs()),
      family_loops(EuclideanJobs()),
      family_loops(SearchJobs()),
      kVectorBytes,
      {type_loops<i8, u8>(), type_loops<i16, u16>(), type_loops<i32, u32>(), type_loops<i64, u64>(),
       type_loops<u8, u8>(), type_loops<u16, u16>(), type_loops<u32, u32>(), type_loops<u64, u64>(),
       type_loops<f32, u32>(), type_loops<f64, u64>(), type_loops<bool, u8>()},
      {key_loops<u8>(), key_loops<u16>(), key_loops<u32>(), key_loops<u64>()},
      line,
      weighted_sums,
      heights,
      roots,
      spectrum,
      fourier,
      histogram_rank};
  return kLoops;
}

}  // namespace stencilc::filters::kernels
