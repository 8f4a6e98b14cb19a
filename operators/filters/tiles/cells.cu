// A filter on a GPU. A block loads a tile and its halo, works from one buffer into the other, and stores the
// result. The sizes of the array, the tile and the window are arguments.
//
// gpu_source.cpp joins one kernel from the files of this folder: this one, sliding.cu, tile.cu, the method's own,
// separable.cu or window.cu, and kernel.cu. For a box that is too long for tiles, long.cu follows sliding.cu.
//
// Given:
//   In, Out     the arrays' types
//   Cell        what the buffers hold
//   kKeyed      whether those are keys: unsigned words in the order of the values, with NaN as 0
//   Work, Bits  the type of the values behind keys, and the unsigned type of its size
//   kSpills     whether the buffers are in global memory
//   SC_LINES, SC_MEANS, SC_SUMS, SC_HEIGHTS, SC_LEAST_LINES, SC_LEAST, SC_RANK or SC_NETWORK, for the method
//   Job         TileJob; or with SC_FIXED, for one small window, a derived type whose constants hide members.
//               Its stages, and their lines, then have such types too, named First and Second
//   SC_RUNS     with SC_FIXED, a call of `visit` for each run

#ifndef SC_SHARED
#define SC_SHARED(name) extern __shared__ __align__(16) unsigned char name[]
#endif
#define SC_UNROLL _Pragma("unroll")
#define SC_ROLLED _Pragma("unroll 1")

namespace stencilc::filters::kernels {

static inline u32 bits_of(f32 x) { return __float_as_uint(x); }
template <class T>
static inline T float_of(u64 bits) {
  if constexpr (sizeof(T) == 4)
    return __uint_as_float(u32(bits));
  else
    return __longlong_as_double(bits);
}

constexpr Bits kSign = Bits(1) << (8 * sizeof(Bits) - 1);

template <class T>
static inline Cell key_of(T value, Bits flip) {
  if constexpr (kIsFloat<T>) {
    const Bits bits = bits_of(value);
    return value != value ? 0 : bits ^ (bits >= kSign ? Bits(~Bits(0)) : kSign) ^ flip;
  } else {
    return Bits(Bits(value) ^ flip);
  }
}

template <class T, class Key>
static inline T value_of(Key key, Bits flip) {
  const Bits bits = Bits(key ^ flip);
  if constexpr (kIsFloat<T>) {
    const Bits nan = Bits(sizeof(T) == 4 ? 0x7fc00000 : 0x7ff8000000000000);
    return float_of<T>(key == 0 ? nan : Bits(bits ^ (bits >= kSign ? kSign : Bits(~Bits(0)))));
  } else {
    return T(bits);
  }
}

static inline Cell cell_of(In value, const TileStage& stage) {
  return kKeyed ? key_of(Work(value), Bits(stage.flip)) : Cell(value);
}

template <class T = Work>
static inline Cell fill_of(const TileStage& stage) {
  if constexpr (!kKeyed)
    return Cell(float_of<f64>(stage.fill));
  else if constexpr (kIsFloat<T>)
    return key_of(float_of<T>(stage.fill), Bits(stage.flip));
  else
    return key_of(T(stage.fill), Bits(stage.flip));
}

// A result, for a buffer. One that another line reads has the output's precision.
static inline Cell settled(f64 value, bool is_last) {
  return kSame<Cell, f64> && is_last ? Cell(value) : Cell(convert<Out>(value));
}

template <class T>
static inline T merged(T old, T result, const auto& stage) {
  if constexpr (kSame<T, bool>) {
    return !stage.adds                                    ? result
           : stage.negates_result || stage.negates_output ? old != result
                                                          : old || result;
  } else {
    // Integers wrap.
    const auto widened = [](T x) {
      if constexpr (kIsFloat<T>)
        return x;
      else if constexpr (sizeof(T) == 8)
        return u64(x);
      else
        return u32(x);
    };
    const auto o = widened(old);
    const auto r = stage.squares ? widened(result) * widened(result) : widened(result);
    const T sum = T(!stage.adds ? r : stage.negates_result ? o - r : stage.negates_output ? r - o : o + r);
    return stage.root ? convert<T>(square_root(f64(sum))) : sum;
  }
}

template <class T>
static inline Out output_of(T cell, const TileStage& stage) {
  if constexpr (kKeyed && kSame<Work, Out>)
    return value_of<Work>(cell, Bits(stage.flip));
  else if constexpr (kKeyed)
    return convert<Out>(value_of<Work>(cell, Bits(stage.flip)));
  else if constexpr (kSame<T, f64>)
    return convert<Out>(cell);
  else
    return Out(cell);
}

static inline bool merges(const auto& stage) { return stage.adds || stage.squares || stage.root; }

// The cell that a place on an axis takes, or -1.
static inline i64 position(const TileJob& job, const TileAxis& axis, const TileReach& reach, i64 place) {
  if (u64(place) < u64(axis.size)) return place;
  if (reach.window == 1) return 0;
  return job.tables[reach.border +
                    lesser<i64>(reach.before + place - (place < 0 ? 0 : axis.size), reach.window - 1)];
}

static inline f64 weight_at(const TileJob& job, i64 place) {
  return float_of<f64>(__ldg(job.tables + place));
}

}  // namespace stencilc::filters::kernels
