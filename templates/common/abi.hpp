#pragma once

// The kernel ABI, shared by the runtime and generated code.
// Axes are in loop order: the slowest first, the fastest last.
namespace sc_abi {

[[maybe_unused]] constexpr int kVersion = 4;
constexpr int kMaxRank = 6;
constexpr int kMaxComponentAxes = 3;

struct Field {
  void* data;  // The cell at `origin`.
  long long origin[kMaxRank];
  long long extent[kMaxRank];
  long long stride[kMaxRank];  // In elements.
  long long component_stride[kMaxComponentAxes];
  long long step_stride;                 // Of a view that moves on with the steps.
  unsigned long long fill[kMaxRank][2];  // The bits of each side's constant border.
};

// A cell of a list: how far along its row of the hull it lies, and its entry in the tables.
struct Listed {
  int x;
  int entry;
};

// Every `step`th cell of [low, high), in whole-array coordinates.
struct Box {
  long long low[kMaxRank];
  long long high[kMaxRank];
  long long step[kMaxRank];
  long long parity;  // Of the sum of the coordinates, or -1 for any.
  long long period;  // The statement runs in the steps whose numbers are multiples of this.
  // For a list within a pass, whose hull the box is. Row r of the box has the cells [rows[r], rows[r + 1]),
  // by ascending x.
  const int* rows;
  const Listed* cells;
};

// The first bad index that a run has met.
struct Fault {
  long long kernel;  // Counted from 1; 0 while all is well.
  long long site;
  long long step;
  long long index[kMaxRank];
};

// An argument block is a Launch, then the kernel's Fields, its Boxes and its parameters.
struct Launch {
  long long extent[kMaxRank];  // What `extent` gives.
  long long covers[kMaxRank];  // GPU: the shape that a pipeline's tiles cover.
  long long step;              // GPU: the number of the first time step,
  long long steps;             // and how many this launch takes.
  long long tile[3];           // Cells in a tile: along the stream axis, y and x. GPU sweeps: the grid.
  long long pitch;             // CPU: the elements in a row of a ring,
  long long plane;             // those in a plane of it,
  long long slabs;             // and the pieces along the stream axis; 0 for one for each thread.
  long long first_block[3];    // Grids that are too large for one launch go in parts.
  long long stream;            // Whether stores should bypass the cache.
  const long long* cells;      // An index list, one coordinate per axis for each cell.
  long long cell_count;
  Fault* fault;
  const Fault* halt;  // If set, the launch is left out once this holds a fault.
};

// A strided copy or swap. Strides count words.
struct Transfer {
  void* to;
  void* from;
  long long words;
  long long rank;
  long long extent[kMaxRank + kMaxComponentAxes + 1];
  long long to_stride[kMaxRank + kMaxComponentAxes + 1];
  long long from_stride[kMaxRank + kMaxComponentAxes + 1];
  long long word_bytes;
  long long swap;
};

[[maybe_unused]] constexpr int kCounterGap = 16;

// What a CPU entry point gets beside its arguments. Each thread of a team calls it.
struct Worker {
  int thread;
  int threads;
  char* scratch;   // This thread's own, aligned to 64 bytes.
  long long step;  // As in Launch, but a team goes from pass to pass on one argument block.
  long long steps;
  long long* tickets;   // Shared by the team, and 0 before and after each call.
  long long* progress;  // A counter for each thread, kCounterGap apart.
  void (*wait)(const long long* counter, long long least);
  void (*barrier)();
};

}  // namespace sc_abi
