// Windows that slide along a line of cells, whose values are added up or compared.

namespace stencilc::filters::kernels {

#if defined(SC_LEAST_LINES) || defined(SC_LEAST)
using Value = Cell;
constexpr Value kIdentity = ~Cell(0);
static inline Value joined(Value a, Value b) { return lesser(a, b); }
#else
using Value = f64;
constexpr Value kIdentity = 0;
static inline Value joined(Value a, Value b) { return a + b; }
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

}  // namespace stencilc::filters::kernels
