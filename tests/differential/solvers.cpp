// Random time loops with what real solvers have: many fields and stages, costly values that neighbours share,
// wide and one-sided reaches, colours, updates in place, regions, walls, sources and reductions.
// Models add the arrays that do not lie on the grid cell by cell.
#include <fmt/format.h>

#include <functional>
#include <numeric>

#include "generator.hpp"

namespace {

class SolverGenerator {
 public:
  SolverGenerator(Dice& dice, bool model, bool complex) : dice_(dice), model_(model), complex_(complex) {}

  Case generate() {
    rank_ = dice_.pick<int>({1, 2, 2, 2, 3, 3, 3, 3, 4});
    reach_ = rank_ > 3 ? 1 : dice_.pick<int>({1, 1, 1, 2, 2, rank_ == 3 ? 4 : 7});
    bordered_ = dice_.chance(55);
    type_ = complex_ ? dice_.word({"c64", "c128"}) : dice_.word({"f32", "f64"});
    for (int axis = 0; axis < rank_; ++axis) wraps_.push_back(dice_.chance(35));
    walls_ = dice_.chance(50) ? borders() : "";
    for (int i = model_ || complex_ ? dice_.between(1, 3) : dice_.pick<int>({1, 2, 3, 4, 6, 10}); i > 0; --i)
      declare(fmt::format("u{}", i), dice_.chance(55));
    for (int i = dice_.pick<int>({0, 1, 3}); i > 0; --i) constants_.push_back(field(fmt::format("c{}", i)));
    if (model_) {
      add_model();
    } else {
      for (int i = dice_.pick<int>({1, 2, 3, 4, 6, complex_ ? 2 : 12}); i > 0; --i) add_stage();
      for (const State& state : states_) {
        if (!state.in_place && dice_.chance(25))
          text_ += fmt::format("next {} = {}\n", field("old_" + state.name).name, state.name);
      }
    }
    // An `over` is written before the ghost layers are known.
    for (std::size_t at; (at = text_.find('@')) != std::string::npos;)
      text_.replace(at, 1, std::to_string(bordered_ ? 1 : widest_));
    Case made{.text = fmt::format("param p = 0.375\n{}{}",
                                  bordered_ ? "" : fmt::format("ghost {}\n", widest_), text_),
              .shape = shape(),
              .steps = dice_.pick<int>({1, 2, 3, 4, 5, 7, 9}),
              .math = dice_.chance(15) ? stencilc::Math::exact : stencilc::Math::reproducible,
              .threads = dice_.between(1, 4),
              .cpu_schedule = schedule({{"lanes", {"1", "4", "8"}},
                                        {"rows", {"2", "3"}},
                                        {"tile_y", {"1", "3", "7"}},
                                        {"tile_x", {"6", "16", "40"}},
                                        {"front", {"1", "2", "5"}},
                                        {"chunk", {"4", "9", "100"}}}),
              .cuda_schedule = schedule({{"lanes", {"1", "2"}},
                                         {"rows", {"1", "2", "3"}},
                                         {"block", {"32x4", "32x8"}},
                                         {"chunk", {"4", "9"}}})};
    for (const auto& finish : sized_) finish(made);
    return made;
  }

 private:
  /// Something that can be read, and how far around a cell its own reads go.
  struct Term {
    std::string name;
    int reach = 0;
  };
  struct State : Term {
    bool in_place = false;
  };

  stencilc::Dims shape() {
    stencilc::Dims result;
    const std::vector<int> inner = {0, 900, 70, 18, 6};
    for (int axis = 0; axis < rank_; ++axis) {
      const int most = axis == rank_ - 1 && rank_ > 1 ? 60 : inner[rank_];
      const int cells = dice_.chance(6) ? dice_.between(1, 3) : dice_.between(most / 3, most);
      result.push_back((cells + (bordered_ ? 0 : 2 * widest_) + 1) / 2 * 2 + (dice_.chance(25) ? 1 : 0));
    }
    return result;
  }

  std::string schedule(const std::vector<std::pair<std::string, std::vector<std::string>>>& keys) {
    std::string text = dice_.chance(65) ? fmt::format("depth={},", dice_.between(2, 4)) : "";
    // A depth would be refused, and the case dropped.
    if (has_source_) text.clear();
    if (dice_.chance(45)) text += dice_.chance(80) ? "fuse=on," : "fuse=off,";
    for (const auto& [key, values] : keys)
      text += dice_.chance(45) ? fmt::format("{}={},", key, dice_.word(values)) : "";
    return text;
  }

  std::string borders() {
    const auto mode = [&] {
      return dice_.word({"edge", "reflect", "symmetric", "constant(1)", "dirichlet(p)",
                         complex_ ? "neumann(0.25j)" : "neumann(0.25)"});
    };
    std::vector<std::string> axes;
    for (int axis = 0; axis < rank_; ++axis) {
      const std::string low = mode();
      axes.push_back(wraps_[axis] && dice_.chance(95) ? "wrap"
                     : dice_.chance(30)               ? fmt::format("({}, {})", low, mode())
                                                      : low);
    }
    return fmt::format("{}", fmt::join(axes, ", "));
  }

  Term field(const std::string& name, const std::string& kind = "field") {
    text_ += fmt::format("{} {}: {}[{}D]\n", kind, name, type_, rank_);
    if (bordered_ && (kind == "field" || dice_.chance(25)))
      text_ += fmt::format("boundary {}: {}\n", name, walls_.empty() ? borders() : walls_);
    return {name};
  }

  void declare(const std::string& name, bool in_place) { states_.push_back({field(name), in_place}); }

  std::string offset(int axis, int distance) const {
    std::vector<int> entries(rank_);
    entries[axis] = distance;
    return fmt::format("[{}]", fmt::join(entries, ","));
  }
  int moved_axis() { return dice_.between(std::max(rank_ - 3, 0), rank_ - 1); }

  /// A central, one-sided or diagonal difference.
  Term difference(const Term& of) {
    const int axis = moved_axis();
    const int reach = of.reach > 4 ? 1 : dice_.between(1, reach_);
    const int side = dice_.pick<int>({-1, 1});
    const std::string far = of.name + offset(axis, side * reach);
    const int kind = dice_.between(0, 3);
    const std::string near = kind == 0 ? of.name
                             : kind == 1
                                 ? fmt::format("({}{}){}", of.name, offset(axis, -side),
                                               offset((axis + 1) % rank_ == 0 ? axis : axis + 1, side))
                                 : of.name + offset(axis, -side * dice_.between(1, reach));
    return {fmt::format("({} - {})", far, near), of.reach + reach};
  }

  /// `spared` is not read, not even through a shared value.
  Term expression(int terms, const std::string& spared = "") {
    std::vector<Term> readable = constants_;
    for (const State& state : states_) {
      if (state.name != spared) readable.push_back(state);
    }
    Term sum{
        dice_.word({"p", "0.125", fmt::format("f32(index({})) / 64", rank_ - 1), "f32(step) / 8", "p", "p"})};
    for (; terms > 0 && !readable.empty(); --terms) {
      const Term of =
          spared.empty() && !shared_.empty() && dice_.chance(65) ? dice_.pick(shared_) : dice_.pick(readable);
      const Term term = dice_.chance(75) ? difference(of) : of;
      sum = {fmt::format("{} {} {}{}/8 * {}", sum.name, dice_.word({"+", "-"}), dice_.between(1, 3),
                         complex_ && terms % 2 == 0 ? "j" : "", term.name),
             std::max(sum.reach, term.reach)};
    }
    return sum;
  }

  /// Costly enough to be kept.
  void add_shared(const std::string& spared) {
    const Term a = expression(2, spared);
    const Term b = expression(1, spared);
    const std::string name = fmt::format("g{}", ++names_);
    const std::string value = fmt::format(
        fmt::runtime(dice_.word({"({}) / (2 + ({})^2)",
                                 complex_ ? "min(real({}), 1) * conj({})" : "sqrt(abs({})) * min({}, 1)",
                                 "({}) * ({})"})),
        a.name, b.name);
    if (dice_.chance(50)) {
      text_ += fmt::format("let {} = {}\n", name, value);
    } else {
      text_ += fmt::format("{} = {}\n", field(name, "temp").name, value);
    }
    shared_.push_back({name, std::max(a.reach, b.reach)});
  }

  std::string region(bool sparse) {
    std::vector<std::string> slices(rank_, "@:-@");
    if (!sparse || dice_.chance(40))
      slices[dice_.between(0, rank_ - 1)] = sparse ? "@:-@:2" : dice_.word({"@", "-@-1", "@:@+3", "-@-2:-@"});
    return fmt::format("[{}]", fmt::join(slices, ", "));
  }

  void add_colours(const State& state) {
    std::string neighbours = "p";
    for (int axis = std::max(rank_ - 3, 0); axis < rank_; ++axis)
      neighbours += fmt::format(" + {0}{1} + {0}{2}", state.name, offset(axis, -1), offset(axis, 1));
    const Term rest = expression(1, state.name);
    widest_ = std::max(widest_, rest.reach);
    text_ += fmt::format("for colour in 0..2 {{ over {} parity colour {{ {} = ({}) / 8 + {} }} }}\n",
                         region(true), state.name, neighbours, rest.name);
  }

  void add_stage() {
    const State state = dice_.pick(states_);
    if (state.in_place && dice_.chance(20)) return add_colours(state);
    if (dice_.chance(4)) {
      const int name = ++names_;
      text_ += fmt::format("reduce top{0}: {3} = {1}\n{2}{1} = {1} / (1 + abs(top{0}))\n", name, state.name,
                           state.in_place ? "" : "next ", name % 3 == 0 && !complex_ ? "max" : "sum");
      return;
    }
    if (dice_.chance(5)) {
      const int name = ++names_;
      text_ += fmt::format("reduce whole{}: {} = {}\n", name, name % 3 == 0 && !complex_ ? "min" : "sum",
                           state.name);
      return;
    }
    if (state.in_place && dice_.chance(8)) {
      has_source_ = true;
      const std::vector<int> first(rank_, 0);
      text_ += fmt::format("each i in 0..1 {{ {0}.at({1}) = {0}.at({1}) + p }}\n", state.name,
                           fmt::join(first, ", "));
      return;
    }
    add_update(state, 15);
  }

  /// `in_part` is the chance of a region, in percent. `more` ends the value.
  void add_update(const State& state, int in_part, const std::string& more = "") {
    // A value that was shared before may read the field that is now written in place.
    const bool spares = state.in_place && dice_.chance(85);
    if (spares || dice_.chance(30)) shared_.clear();
    for (int i = dice_.pick<int>({0, 0, 1, 2, complex_ ? 1 : 3}); i > 0; --i) {
      std::vector<State> all = states_;
      if (spares) std::erase_if(states_, [&](const State& each) { return each.name == state.name; });
      add_shared("");
      states_ = std::move(all);
    }
    std::vector<State> all = states_;
    if (state.in_place) std::erase_if(states_, [&](const State& each) { return each.name == state.name; });
    const Term change = expression(dice_.between(1, 3));
    states_ = std::move(all);
    widest_ = std::max(widest_, change.reach);
    const std::string line =
        fmt::format("{} = {} / 2 + {}{}", update_of(state), state.name, change.name, more);
    text_ += dice_.chance(in_part) ? fmt::format("over {} {{ {} }}\n", region(dice_.chance(25)), line)
                                   : line + "\n";
  }

  std::string fresh(const std::string& kind) { return kind + std::to_string(++names_); }
  static std::string update_of(const State& state) { return (state.in_place ? "" : "next ") + state.name; }
  /// The layers at which a statement could not read its neighbours.
  [[nodiscard]] int rim() const { return bordered_ ? 0 : widest_; }

  /// Declares an array whose axes go with those of the grid, or with the step where the axis is -1.
  std::string table(const std::string& kind, const std::vector<int>& axes, const std::string& place = "") {
    std::string name = fresh(kind);
    text_ += fmt::format("field {}: {}[{}D]{}\n", name, type_, axes.size(), place);
    if (bordered_ && kind == "profile")
      text_ +=
          fmt::format("boundary {}: {}\n", name, dice_.word({"edge", "wrap", "constant(1)", "dirichlet(p)"}));
    sized_.emplace_back([=](Case& made) {
      for (const int axis : axes) made.shapes[name].push_back(axis < 0 ? 3 + made.steps : made.shape[axis]);
    });
    return name;
  }

  /// Something that varies along a few axes, or with the step, in each way that it can be written.
  std::string profile(const std::string& kind) {
    std::vector<int> axes{dice_.between(0, rank_ - 1)};
    if (rank_ > 1 && dice_.chance(25)) axes.push_back((axes[0] + dice_.between(1, rank_ - 1)) % rank_);
    if (dice_.chance(50)) return table(kind, axes, fmt::format(" along {}", fmt::join(axes, ", ")));
    if (dice_.chance(40)) axes.insert(axes.begin(), -1);
    if (axes[0] < 0 && dice_.chance(50)) axes.resize(1);
    std::vector<std::string> indices;
    indices.reserve(axes.size());
    for (const int axis : axes) indices.push_back(axis < 0 ? "step" : fmt::format("index({})", axis));
    return fmt::format("{}.at({})", table(kind, axes), fmt::join(indices, ", "));
  }

  void add_strip(const State& partner) {
    std::vector<std::string> box(rank_, ":");
    for (int i = dice_.chance(25) ? 2 : 1; i > 0; --i) {
      const int cells = dice_.pick<int>({0, 1, 2, 3, 3, 5, 9});
      box[dice_.between(0, rank_ - 1)] = fmt::format(
          fmt::runtime(dice_.word({":{}", "-{}:", "@:@+{}", "-@-{}:-@", ":{}", "-{}:", "{}:-1", "{}"})),
          cells);
    }
    const std::string name = fresh("strip");
    text_ += fmt::format("field {}: {}[{}D] within [{}]\n", name, type_, rank_, fmt::join(box, ", "));
    if (dice_.chance(20)) {
      for (std::string& axis : box) axis = axis == ":" ? dice_.word({"wrap", "edge", "symmetric"}) : "none";
      text_ += fmt::format("boundary {}: {}\n", name, fmt::join(box, ", "));
    }
    const State strip{{name}, dice_.chance(65)};
    const Term slope = difference(partner);
    widest_ = std::max(widest_, slope.reach);
    text_ += fmt::format("{} = {} * {} / 2 + {} / 8\n", update_of(strip), name,
                         constants_.empty() ? "p" : dice_.pick(constants_).name, slope.name);
    states_.push_back(strip);
  }

  void add_wall(const State& state) {
    std::vector<std::string> slices(rank_, dice_.chance(70) ? "@:-@" : ":");
    slices[dice_.between(0, rank_ - 1)] = dice_.word({"@", "-@-1", "0", "-1", ":@+1"});
    const std::string value = profile("wall");
    text_ += fmt::format("over [{}] {{ {} {} {} }}\n", fmt::join(slices, ", "), update_of(state),
                         dice_.word({"=", "=", "+="}), value);
  }

  /// Declares a list with one entry for each of `counts`. Some are whole numbers, near each other, or the
  /// same.
  std::string places(const std::string& kind, const std::string& type, const stencilc::Dims& counts,
                     int first_axis) {
    std::string name = fresh(kind);
    text_ += fmt::format("field {}({}): {}[{}D]\n", name, rank_ - first_axis, type, counts.size());
    sized_.emplace_back([=, this](Case& made) {
      stencilc::Dims& shape = made.shapes[name] = counts;
      if (shape.size() == 2) shape[0] = made.shape[0];
      std::vector<double>& values = made.lists[name];
      for (std::int64_t point = 0; point < shape.product(); ++point) {
        const bool near = point > 0 && dice_.chance(40);
        for (int axis = first_axis; axis < rank_; ++axis) {
          const int low = 4 * rim();
          const int high = std::max(4 * (static_cast<int>(made.shape[axis]) - 1) - low, low);
          const int quarters = dice_.chance(15) ? dice_.pick<int>({low, high}) : dice_.between(low, high);
          values.push_back(near && dice_.chance(75) ? values[values.size() - (rank_ - first_axis)]
                                                    : quarters / 4.0);
        }
      }
    });
    return name;
  }

  void add_list(const State& state) {
    const Term value = expression(1, state.name);
    widest_ = std::max(widest_, value.reach);
    const std::string cells =
        places("cells", dice_.word({"i32", "i64"}), {dice_.pick<int>({0, 1, 7, 40})}, 0);
    text_ +=
        fmt::format("over {} {{ {} {} {} }}\n", cells, update_of(state), dice_.word({"=", "+="}), value.name);
  }

  void add_points(const State& state, bool injects) {
    const int count = dice_.pick<int>({1, 1, 3, 20});
    const bool shared = batched_ && !injects && dice_.chance(30);
    const std::string points =
        places("points", dice_.word({"f32", "f64"}),
               batched_ && !shared ? stencilc::Dims{0, count} : stencilc::Dims{count}, batched_ ? 1 : 0);
    const int full = batched_ ? 3 : 2;
    const int axes = injects ? dice_.between(1, full) : full;
    const std::string series = fresh(injects ? "wavelet" : "traces");
    text_ += fmt::format("field {}: {}[{}D]\n", series,
                         dice_.chance(80)       ? type_
                         : complex_ && !injects ? "c128"
                                                : "f64",
                         axes);
    sized_.emplace_back([=, this](Case& made) {
      made.shapes[series] =
          stencilc::Dims{3 + made.steps, batched_ ? made.shape[0] : count, count}.sub(0, axes);
    });
    if (injects) {
      const std::string scale = constants_.empty() || dice_.chance(40) ? "p" : dice_.pick(constants_).name;
      text_ += fmt::format("inject({}, {}, at={}, scale={})\n", state.name, series, points, scale);
    } else {
      text_ += fmt::format("record({}, {}, at={})\n", series, seen(state), points);
    }
  }

  /// What is recorded.
  std::string seen(const State& state) {
    if (dice_.chance(60)) return state.name;
    const Term more = expression(1, state.name);
    widest_ = std::max(widest_, more.reach);
    return fmt::format("{} + {}", state.name, more.name);
  }

  void add_snapshot(const State& state) {
    const std::string movie = fresh("movie");
    const int every = dice_.between(1, 4);
    text_ += fmt::format("field {0}: {1}[{2}D]\nrecord({0}, {3}, every={4})\n", movie, type_, rank_ + 1,
                         seen(state), every);
    sized_.emplace_back([=](Case& made) {
      made.shapes[movie] = stencilc::Dims{(2 + made.steps) / every + 1}.concat(made.shape);
    });
  }

  /// Later statements read its result.
  void add_total() {
    const std::string name = fresh("total");
    const std::string of = dice_.pick(states_).name;
    const std::string weight = constants_.empty() ? "p" : dice_.pick(constants_).name;
    text_ += fmt::format("reduce {}: {} = {} * {}\n", name,
                         complex_ ? "sum" : dice_.word({"max", "min", "sum", "sum"}), of, weight);
    constants_.push_back({fmt::format("{}(1 / (1 + abs({})))", type_, name)});
  }

  void add_model() {
    batched_ = rank_ > 1 && dice_.chance(20);
    const std::vector<State> whole = states_;
    for (int i = dice_.pick<int>({0, 1, 1, 2, 3}); i > 0; --i) constants_.push_back({profile("profile")});
    const auto observe = [&] {
      if (dice_.chance(15)) add_points(dice_.pick(whole), false);
      if (dice_.chance(8)) add_snapshot(dice_.pick(states_));
    };
    for (const State& state : whole) {
      observe();
      if (dice_.chance(8)) add_total();
      for (int i = dice_.pick<int>({0, 0, 1, 2}); i > 0; --i) add_strip(dice_.pick(whole));
      const std::string old = !state.in_place && dice_.chance(40) ? field("old_" + state.name).name : "";
      add_update(state, 0, old.empty() ? "" : " - " + old);
      if (!old.empty()) text_ += fmt::format("next {} = {}\n", old, state.name);
      if (dice_.chance(25)) add_wall(state);
      if (dice_.chance(15)) add_list(dice_.pick(states_));
      if (dice_.chance(30)) add_points(state, true);
      if (dice_.chance(15)) add_update(dice_.pick(states_), 50);
    }
    observe();
  }

  Dice& dice_;
  bool model_;
  bool complex_;
  bool batched_ = false;
  /// What gives arrays their shapes and contents, once the grid's shape is known.
  std::vector<std::function<void(Case&)>> sized_;
  int rank_ = 2;
  int reach_ = 1;
  bool has_source_ = false;
  int widest_ = 1;
  int names_ = 0;
  bool bordered_ = false;
  std::vector<bool> wraps_;
  std::string type_;
  /// The borders of all fields, if they share them.
  std::string walls_;
  std::string text_;
  std::vector<State> states_;
  std::vector<Term> constants_;
  std::vector<Term> shared_;
};

}  // namespace

Case random_solver(Dice& dice, bool model, bool complex) {
  return SolverGenerator(dice, model, complex).generate();
}
