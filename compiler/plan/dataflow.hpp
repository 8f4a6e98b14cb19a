#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/cost.hpp"
#include "plan/problem.hpp"

namespace stencilc::plan {

/// Along the axis that a tile streams through, along y, and along x.
using Triple = std::array<int, 3>;
inline constexpr int kZ = 0;
inline constexpr int kY = 1;
inline constexpr int kX = 2;

/// One time step as values that flow from stage to stage, with no memory between them.
struct Dataflow {
  /// One version of one component.
  struct Value {
    int field = 0;
    int component = 0;
    /// It is what the array holds when the step starts.
    bool input = false;
    /// For an input: the value that takes its place in the next step, or -1 if it never changes.
    int successor = -1;
    /// What cells outside its stage's region have, or -1.
    int previous = -1;
    /// It is what the array holds when the step ends.
    bool result = false;
  };

  struct Use {
    int value = 0;
    Triple offset{};
  };

  struct Phase {
    const passes::Stage* stage = nullptr;
    /// One per store.
    std::vector<int> outputs;
    /// With those that borders and regions add.
    std::vector<Use> uses;
  };

  Dims order;
  /// The loop axis of z, y and x, or -1. Axes before them all have no offsets.
  Triple axes{};
  std::array<std::int64_t, 3> extent{};
  std::int64_t batch = 1;
  /// The tiles along these axes run on past the array's ends, and only loads wrap.
  std::array<bool, 3> periodic{};
  std::vector<Value> values;
  std::vector<Phase> phases;
  /// By field, component and version.
  std::map<std::array<int, 3>, int> versions;
  analysis::Work work;
  bool uses_index = false;
  bool rolled = false;

  /// The program's own axis for z, y or x.
  [[nodiscard]] int axis(int which) const { return static_cast<int>(order[axes.at(which)]); }
};

/// Nothing if the step cannot stay on the chip; `why` then says what stands in the way. With
/// `batch_planes`, a leading axis with no offsets is streamed through rather than split off.
std::optional<Dataflow> find_dataflow(const Request& request, bool many_steps, bool batch_planes,
                                      std::string& why);

}  // namespace stencilc::plan
