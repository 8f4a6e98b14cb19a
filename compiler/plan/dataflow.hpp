#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "analysis/cost.hpp"
#include "plan/problem.hpp"

namespace stencilc::plan {

/// Along the axis that a tile streams through, along y, and along x.
using Triple = std::array<int, 3>;
inline constexpr int kZ = 0;
inline constexpr int kY = 1;
inline constexpr int kX = 2;

/// Some stages as values that flow from one to the next, with no memory between them.
struct Dataflow {
  /// One version of one component.
  struct Value {
    int field = 0;
    int component = 0;
    /// It is what the array holds when the first stage starts.
    bool input = false;
    /// For an input: its queue holds the cells beyond a mirror along y and x. If it does not, as with all
    /// values that are computed in some step, a read that crosses one takes another cell.
    bool loads_mirrors = false;
    /// For an input: the value that takes its place in the next step, or -1 if it never changes.
    int successor = -1;
    /// What cells outside its stage's region have, or -1.
    int previous = -1;
    /// It is a sum, and where partial sums are kept, those cells' values travel in their place.
    bool in_partials = false;
    /// The slot that it goes to after the last stage, or -1.
    int destination = -1;
    /// Of a strip that has a queue.
    bool strip = false;
    /// It is read or written straight in its array, and not through a queue.
    bool direct = false;
    /// Along z, y and x: its array ends one entry before the tiles do, since those cover faces too.
    std::array<bool, 3> is_short{};

    [[nodiscard]] bool result() const { return destination >= 0; }
  };

  struct Use {
    int value = 0;
    Triple offset{};
    /// Where partial sums are kept: the turns by which it is read before the cell's own.
    int early = 0;
  };

  struct Stage {
    int assignment = 0;
    std::vector<passes::Store> stores;
    /// One per store.
    std::vector<int> outputs;
    /// With those that borders and regions add.
    std::vector<Use> uses;
    std::optional<int> parity;
    analysis::Work work;
    /// It runs on few cells or in few steps, so threads branch around it.
    bool patch = false;
    /// It is a patch on few cells. The turns that are far from those do not even test for it.
    bool rare = false;
    /// Its cells are a list.
    bool listed = false;
    /// The sums that can take each plane as it arrives, each with the store that is `in_partials` or -1; and
    /// the registers that they then take for a cell.
    std::map<const ir::Node*, int> partial_sums;
    int partial_words = 0;
  };

  Dims order;

  /// The loop axis of z, y and x, or -1. Axes before them all have no offsets.
  Triple axes{};
  /// What the tiles cover, by the program's axes and by z, y and x.
  Dims shape;
  std::array<std::int64_t, 3> extent{};
  std::int64_t batch = 1;

  /// The tiles along these axes run on past the array's ends, and only loads wrap.
  std::array<bool, 3> periodic{};
  /// Whether the strips are read at no offset. Then they take no registers: the few threads that meet one
  /// read it where it lies, and stash its values between steps on their stacks.
  bool stashes = false;
  std::vector<Value> values;
  std::vector<Stage> stages;
  /// By field, component and version.
  std::map<std::array<int, 3>, int> versions;

  /// The program's own axis for z, y or x.
  [[nodiscard]] int axis(int which) const { return static_cast<int>(order[axes.at(which)]); }
  /// Whether a plane has several rows. If not, warps work alone.
  [[nodiscard]] bool has_y() const { return axes[kY] >= 0; }
  [[nodiscard]] std::int64_t cells() const { return batch * extent[kZ] * extent[kY] * extent[kX]; }
  [[nodiscard]] bool some_short(int which) const {
    return std::ranges::any_of(values, [&](const Value& value) { return value.is_short.at(which); });
  }
  [[nodiscard]] bool is_stashed(int value) const { return stashes && values[value].strip; }
};

}  // namespace stencilc::plan
