#pragma once

#include <map>
#include <random>
#include <string>

#include "stencilc/stencilc.hpp"

/// A random program with all that is needed to run it.
struct Case {
  std::string text;
  stencilc::Dims shape;
  std::int64_t steps = 1;
  stencilc::Math math = stencilc::Math::reproducible;
  int threads = 1;
  std::string cpu_schedule;
  std::string cuda_schedule;
  /// The spatial shapes of the fields that do not lie on the grid. Series have rows from step 0 to step 3 +
  /// `steps`.
  std::map<std::string, stencilc::Dims> shapes;
  /// The contents of the lists of cells and of points, in C order.
  std::map<std::string, std::vector<double>> lists;

  [[nodiscard]] stencilc::Dims shape_of(const stencilc::Field& field) const {
    const auto own = shapes.find(field.name());
    return own != shapes.end() ? own->second : stencilc::shape_on(field, shape);
  }
};

enum class Family : std::uint8_t {
  sweeps,        ///< Any types, operations, regions and borders.
  steps,         ///< Time loops that can be blocked.
  filters,       ///< Large sums and chains of temps.
  solvers,       ///< Time loops with many fields, stages and shared values.
  models,        ///< Solvers with profiles, strips, walls from arrays, lists, points and snapshots.
  pushes,        ///< Writes at offsets.
  numbers,       ///< Complex numbers, signs, NaNs and negative axes.
  waves,         ///< Solvers and models whose fields are complex.
  columns,       ///< Ordered blocks and tridiagonal solves.
  staggered,     ///< Fields on faces, and walls that change.
  integrations,  ///< Runge-Kutta steps and states.
  boxes,         ///< Time loops of dense sums, on grids of several tiles.
};

/// The standard distributions differ between libraries, and seeds must mean the same everywhere.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  /// From `low` to `high`, both included.
  int between(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }
  bool chance(int percent) { return between(1, 100) <= percent; }
  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[between(0, static_cast<int>(choices.size()) - 1)];
  }
  std::string word(const std::vector<std::string>& choices) { return pick(choices); }

 private:
  std::mt19937_64 engine_;
};

/// Some are refused, by the checks on races and ghost layers.
Case random_case(Family family, Dice& dice);
Case random_solver(Dice& dice, bool model, bool complex = false);
Case random_numbers(Dice& dice);
Case random_pushes(Dice& dice);
Case random_textbook(Family family, Dice& dice);

/// For one seed in four, most of the case's fields and temps of floats become f16 or bf16.
Case with_some_halves(Case made, int seed);
