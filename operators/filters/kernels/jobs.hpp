#pragma once

#include "cells.hpp"

// A job is a struct of arguments, with a function `run` that does a range of its items. A GPU gives each item
// a thread, and a CPU gives each thread one long range.

namespace stencilc::filters::kernels {

struct Range {
  i64 first;
  i64 last;
  /// No two ranges that run at the same time have the same.
  i64 worker;
};

/// Jobs that a GPU compiles together.
template <class... Members>
struct Family {};

template <class Job>
struct Launch {
  Job job;
  i64 items;
};

/// A loop that handles this many cells at once gets vectors on a CPU.
constexpr int kBatch = kOnGpu ? 1 : 32;

#ifdef SC_GPU
template <class T>
static inline T peek(const T* place) {
  return *static_cast<const volatile T*>(place);
}
template <class T>
static inline void poke(T* place, T value) {
  *static_cast<volatile T*>(place) = value;
}
static inline i32 swap_if(i32* place, i32 expected, i32 value) { return atomicCAS(place, expected, value); }
static inline u64 take_number(u64* counter) { return atomicAdd(counter, u64(1)); }
static inline void raise_to(u64* place, u64 value) {
  if (peek(place) < value) atomicMax(place, value);
}
#else
template <class T>
static inline T peek(const T* place) {
  return __atomic_load_n(place, __ATOMIC_RELAXED);
}
template <class T>
static inline void poke(T* place, T value) {
  __atomic_store_n(place, value, __ATOMIC_RELAXED);
}
/// Returns what was there.
template <class T>
static inline T swap_if(T* place, T expected, T value) {
  __atomic_compare_exchange_n(place, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}
static inline u64 take_number(u64* counter) { return __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED); }
static inline void raise_to(u64* place, u64 value) {
  for (u64 old = peek(place); old < value;) old = swap_if(place, old, value);
}
#endif

/// An array of any type, whose cells are read as unsigned words.
struct Grid {
  char* data;
  int rank;
  int bytes;
  /// The bits of which a true cell has one, and those of the number 1.
  u64 truth;
  u64 one;
  i64 size[kAxes];
  /// In bytes.
  i64 stride[kAxes];
};

template <class Visit>
static inline void with_word(int bytes, Visit visit) {
  if (bytes == 1) return visit(u8());
  if (bytes == 2) return visit(u16());
  if (bytes == 4) return visit(u32());
  return visit(u64());
}

/// Takes the last digit off a number in a mixed radix.
static inline i64 take_digit(i64& number, i64 radix) {
  const i64 rest = number < radix ? 0 : number / radix;
  const i64 digit = number - rest * radix;
  number = rest;
  return digit;
}

/// Cuts a range of cells in C order into rows, and calls `visit(flat, index, address, count)` with the first
/// cell of each.
template <class Visit>
static inline void for_each_row(const Grid& grid, Range range, Visit visit) {
  const int last = grid.rank - 1;
  i64 index[kAxes];
  i64 rest = range.first;
  SC_BRIEF
  for (int axis = last; axis >= 0; --axis) index[axis] = take_digit(rest, grid.size[axis]);
  SC_BRIEF
  for (i64 flat = range.first; flat < range.last;) {
    const char* cells = grid.data;
    SC_BRIEF
    for (int axis = 0; axis <= last; ++axis) cells += index[axis] * grid.stride[axis];
    const i64 count = lesser(grid.size[last] - index[last], range.last - flat);
    visit(flat, index, cells, count);
    flat += count;
    index[last] = 0;
    SC_BRIEF
    for (int axis = last - 1; axis >= 0 && ++index[axis] == grid.size[axis]; --axis) index[axis] = 0;
  }
}

/// Brings words to a GPU among a kernel's arguments, so that nothing waits and a graph can capture it.
struct Put {
  static constexpr const char* kName = "Put";
  static constexpr int kWords = 500;
  u64* to;
  u64 words[kWords];
};

static inline void run(const Put& job, Range range) {
  for (i64 i = range.first; i < range.last; ++i) job.to[i] = job.words[i];
}

struct Clear {
  static constexpr const char* kName = "Clear";
  u64* words;
};

static inline void run(const Clear& job, Range range) {
  for (i64 i = range.first; i < range.last; ++i) job.words[i] = 0;
}

using MemoryJobs = Family<Put, Clear>;

}  // namespace stencilc::filters::kernels
