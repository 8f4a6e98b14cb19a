// A filter on a GPU. A block loads a tile and its halo, works from one buffer into the other, and stores the
// result. The sizes of the array, the tile and the window are arguments.
//
// Given:
//   In, Out     the arrays' types
//   Cell        what the buffers hold
//   kKeyed      whether those are keys: unsigned words in the order of the values, with NaN as 0
//   Work, Bits  the type of the values behind keys, and the unsigned type of its size
//   kSpills     whether the buffers are in global memory
//   SC_LINES, SC_MEANS, SC_SUMS, SC_HEIGHTS, SC_LEAST_LINES, SC_LEAST, SC_RANK or SC_NETWORK, for the method
//   SC_LONG     with a mean or a least line that is too long for tiles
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

#ifdef SC_MEANS
using Value = f64;
constexpr Value kIdentity = 0;
static inline Value joined(Value a, Value b) { return a + b; }

// The quotient of a division. Where it can neither overflow nor underflow, one correction gives the same
// bits.
static inline f64 divided(f64 sum, f64 size, f64 reciprocal) {
  if (kSame<Cell, f64>) return sum / size;
  const f64 guess = sum * reciprocal;
  const f64 quotient = __fma_rn(__fma_rn(-guess, size, sum), reciprocal, guess);
  return quotient == quotient ? quotient : guess;
}
#elif defined(SC_LEAST_LINES) || defined(SC_LEAST)
using Value = Cell;
constexpr Value kIdentity = ~Cell(0);
static inline Value joined(Value a, Value b) { return lesser(a, b); }
#else
using Value = f64;
#endif

// Calls `visit(k, j, at[(k + j) * step])` for each k below `count` and each result j. It loads each cell
// once.
template <class Visit>
static inline void slide(const Cell* at, int step, int count, Visit visit) {
  Value window[kChunk];
  SC_UNROLL
  for (int j = 0; j < kChunk - 1; ++j, at += step) window[j] = *at;
  SC_ROLLED
  for (int first = 0;; first += kChunk) {
    SC_UNROLL
    for (int turn = 0; turn < kChunk; ++turn, at += step) {
      if (first + turn == count) return;
      window[(turn + kChunk - 1) % kChunk] = *at;
      SC_UNROLL
      for (int j = 0; j < kChunk; ++j) visit(first + turn, j, window[(turn + j) % kChunk]);
    }
  }
}

#if defined(SC_MEANS) || defined(SC_LEAST_LINES) || defined(SC_LEAST)
// Calls `emit(j, total)` for `count` windows of `size`, where window j starts at `read(j)`. All of them start
// before `end` and reach it, so each is a tail before it and a head after it.
template <int Chunks, class Read, class Emit>
static inline void boxes(int count, int end, int size, Read read, Emit emit) {
  const int chunks = Chunks == 1 ? 1 : (count + kChunk - 1) / kChunk;
  Value tails[Chunks];
  Value tail = kIdentity;
  for (int chunk = chunks - 1, i = end; chunk >= 0; --chunk) {
    _Pragma("unroll 8") for (; i > kChunk * (chunk + 1); --i) tail = joined(read(i - 1), tail);
    tails[chunk] = tail;
  }
  Value head = kIdentity;
  _Pragma("unroll 4") for (int i = end; i < size - 1; ++i) head = joined(head, read(i));
  for (int chunk = 0; chunk < chunks; ++chunk) {
    const int first = kChunk * chunk;
    Value own[kChunk];
    tail = tails[chunk];
    SC_UNROLL
    for (int j = kChunk - 1; j >= 0; --j)
      own[j] = tail = first + j < end ? joined(read(first + j), tail) : tail;
    SC_UNROLL
    for (int j = 0; j < kChunk; ++j) {
      if (first + j >= count) break;
      if (first + j + size > end) head = joined(head, read(first + j + size - 1));
      emit(first + j, joined(own[j], head));
    }
  }
}
#endif

#if defined(SC_LEAST_LINES) || defined(SC_LEAST)
static inline void take_least(Cell (&least)[kChunk], const Cell* at, int step, int size) {
  if (size <= kShortBox)
    return slide(at, step, size, [&](int, int j, Cell key) { least[j] = lesser(least[j], key); });
  boxes<1>(
      kChunk, kChunk, size, [&](int i) { return at[i * step]; },
      [&](int j, Cell key) { least[j] = lesser(least[j], key); });
}
#endif

#ifdef SC_LONG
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
#else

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

#if defined(SC_LINES) || defined(SC_MEANS) || defined(SC_LEAST_LINES)
// A chunk of a line's results. The first has the coordinate `place`.
static inline void line_chunk(const Job& job, const auto& line, const Cell* at, Cell* to, int step, i64 place,
                              bool is_last) {
  const int size = line.size;
#ifdef SC_LINES
  f64 sums[kChunk];
  const int first = line.symmetry != 0 ? size / 2 : size - 1;
  const f64 leading = weight_at(job, line.weights + first);
  SC_UNROLL
  for (int j = 0; j < kChunk; ++j) sums[j] = f64(at[(first + j) * step]) * leading;
  if (line.symmetry == 0) {
    slide(at, step, first,
          [&](int k, int j, f64 value) { sums[j] += value * weight_at(job, line.weights + k); });
  } else {
    // A second window slides down from the far end.
    const f64 sign = line.symmetry;
    const Cell* const far = at + (size - 1) * step;
    f64 low[kChunk];
    f64 high[kChunk];
    SC_UNROLL
    for (int j = 1; j < kChunk; ++j) low[j - 1] = at[(j - 1) * step], high[j] = far[j * step];
    SC_ROLLED
    for (int k = 0; k < first;) {
      SC_UNROLL
      for (int turn = 0; turn < kChunk; ++turn, ++k) {
        if (k == first) break;
        low[(turn + kChunk - 1) % kChunk] = at[(k + kChunk - 1) * step];
        high[(kChunk - turn) % kChunk] = far[-k * step];
        const f64 weight = weight_at(job, line.weights + k);
        SC_UNROLL
        for (int j = 0; j < kChunk; ++j)
          sums[j] += __fma_rn(high[(kChunk + j - turn) % kChunk], sign, low[(turn + j) % kChunk]) * weight;
      }
    }
  }
  SC_UNROLL
  for (int j = 0; j < kChunk; ++j) to[j * step] = settled(sums[j], is_last);
#elif defined(SC_MEANS)
  const f64 reciprocal = weight_at(job, line.weights);
  const auto emit = [&](int j, f64 sum) { to[j * step] = settled(divided(sum, size, reciprocal), is_last); };
  if (size <= kShortBox) {
    f64 sums[kChunk] = {};
    slide(at, step, size, [&](int, int j, f64 value) { sums[j] += value; });
    SC_UNROLL
    for (int j = 0; j < kChunk; ++j) emit(j, sums[j]);
    return;
  }
  // A chunk may lie in two blocks.
  SC_ROLLED
  for (int done = 0, end = size - place % size; done < kChunk; done += end, end = size) {
    boxes<1>(
        lesser(kChunk - done, end), end, size, [&](int i) -> f64 { return at[(done + i) * step]; },
        [&](int j, f64 sum) { emit(done + j, sum); });
  }
#else
  Cell least[kChunk];
  SC_UNROLL
  for (int j = 0; j < kChunk; ++j) least[j] = kIdentity;
  take_least(least, at, step, size);
  SC_UNROLL
  for (int j = 0; j < kChunk; ++j) to[j * step] = least[j];
#endif
}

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
#else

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

#if defined(SC_RANK)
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
#elif defined(SC_NETWORK)
constexpr int kWindowChunk = kNetworkChunk;

// The source ends with it.
static inline void window_chunk(const Job& job, const TileStage& stage, const Cell* at, Cell* to, int step);
#else
constexpr int kWindowChunk = kChunk;

static inline void window_chunk(const Job& job, const TileStage& stage, const Cell* at, Cell* to, int step) {
#ifdef SC_LEAST
  Cell least[kChunk];
  SC_UNROLL
  for (int j = 0; j < kChunk; ++j) least[j] = kIdentity;
  for_each_run(job, stage, at, [&](const Cell* run, int length) { take_least(least, run, step, length); });
  SC_UNROLL
  for (int j = 0; j < kChunk; ++j) to[j * step] = least[j];
#else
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
#endif
}
#endif

static inline const Cell* filter_tile(const Job& job, const TileStage& stage, Corner, Cell* cells) {
  for_each_chunk<kWindowChunk>(job, false, job.rows, job.cols, [&](int offset, int, int) {
    window_chunk(job, stage, cells + offset, cells + job.second + offset, job.channels);
  });
  __syncthreads();
  return cells + job.second;
}
#endif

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
#endif

}  // namespace stencilc::filters::kernels

using namespace stencilc::filters::kernels;

#ifdef SC_LONG
#define SC_BODY long_box(job)
#else
#define SC_BODY                       \
  SC_SHARED(shared);                  \
  tiles(static_cast<const Job&>(job), \
        kSpills ? static_cast<Cell*>(job.spill) + blockIdx.x* job.buffer : reinterpret_cast<Cell*>(shared))
#endif

extern "C" __global__ void __launch_bounds__(kTileThreads, 4) sc_tiles(const __grid_constant__ TileJob job) {
  SC_BODY;
}
