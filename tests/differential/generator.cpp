#include "generator.hpp"

#include <fmt/format.h>

#include <regex>
#include <sstream>
#include <utility>

namespace {

class Generator {
 public:
  Generator(Family family, Dice& dice) : family_(family), dice_(dice) {}

  Case generate() {
    Case made;
    rank_ = family_ == Family::sweeps  ? dice_.pick<int>({1, 2, 2, 2, 3, 3, 4, 5, 6})
            : family_ == Family::boxes ? dice_.between(2, 3)
                                       : dice_.pick<int>({1, 2, 2, 2, 3, 3, 3, 4});
    first_moved_ = std::max(rank_ - (dice_.chance(25) ? 2 : family_ == Family::sweeps ? rank_ : 3), 0);
    reach_ = rank_ > 3 ? 1 : dice_.pick<int>({1, 1, 1, 2, 2, rank_ == 3 ? 1 : 5});
    bordered_ = dice_.chance(55);
    float_ = dice_.word({"f32", "f64"});
    if (family_ == Family::sweeps) sweeps();
    if (family_ == Family::steps) steps();
    if (family_ == Family::filters) filters();
    if (family_ == Family::boxes) boxes();
    made.text = "param p = 0.375\nparam k: i32 = 3\n" + text_;
    made.shape = shape();
    if (family_ == Family::boxes && rank_ == 2) made.shape[1] *= 3;
    made.steps = is_loop() ? dice_.between(2, 11) : dice_.pick<int>({1, 1, 1, 2, 5});
    made.math = dice_.chance(20) ? stencilc::Math::exact : stencilc::Math::reproducible;
    made.threads = dice_.between(1, 3);
    made.cpu_schedule = cpu_schedule();
    made.cuda_schedule = cuda_schedule();
    return made;
  }

 private:
  struct Field {
    std::string name;
    bool floating;
    int components;
  };

  [[nodiscard]] bool is_loop() const { return family_ == Family::steps || family_ == Family::boxes; }

  stencilc::Dims shape() {
    stencilc::Dims result;
    const std::vector<int> longest = {0, 700, 150, 40, 9, 6, 4};
    for (int axis = 0; axis < rank_; ++axis) {
      const int most = axis == rank_ - 1 && rank_ <= 3 ? std::max(longest[rank_], 140)
                       : rank_ == 3 && axis == 0       ? 14
                                                       : longest[rank_];
      const int size =
          dice_.chance(8) ? dice_.between(1, 3) : dice_.between(std::min(2 * reach_ + 1, most), most);
      result.push_back(dice_.chance(50) ? (size + 3) / 4 * 4 : size);
    }
    return result;
  }

  std::string setting(const std::string& key, const std::vector<std::string>& values, int percent = 40) {
    return dice_.chance(percent) ? key + "=" + dice_.word(values) + "," : "";
  }

  std::string shared_schedule() {
    std::string text = is_loop() ? setting("depth", {"2", "2", "3", "4"}, 85) : "";
    text += setting("chunk", {"1", "3", "8", "20"});
    return text + setting("fuse", {"on", "off"}, 20);
  }

  std::string cpu_schedule() {
    std::string text = shared_schedule();
    text += setting("lanes", {"1", "2", "4", "8", "16", "32"});
    text += setting("rows", {"1", "2", "3"});
    text += setting("tile_y", {"1", "2", "7"});
    text += setting("tile_x", {"5", "16", "50"});
    return text + setting("streaming", {"on"});
  }

  std::string cuda_schedule() {
    if (family_ == Family::sweeps && dice_.chance(30)) {
      const std::string scheme = dice_.word({rank_ <= 3 ? "linear3d" : "flat", rank_ <= 4 ? "block" : "flat",
                                             rank_ <= 4 ? "line" : "flat", "flat"});
      return "indexing=" + scheme + "," + setting("block", {"7", "32", "64"});
    }
    std::string text = shared_schedule();
    text += setting("lanes", {"1", "2", "4"}, 25);
    text += setting("rows", {"2", "3"});
    return text + setting("block", {"32x2", "32x4", "32x6"}, family_ == Family::sweeps ? 30 : 90);
  }

  std::string borders() {
    if (!shared_borders_.empty() && dice_.chance(family_ == Family::sweeps ? 30 : 85)) return shared_borders_;
    const auto mode = [&] {
      return dice_.word({"edge", "reflect", "symmetric", "constant(1)",
                         family_ == Family::sweeps ? "constant(0)" : "constant(1)",
                         family_ == Family::sweeps ? "wrap" : "edge"});
    };
    std::vector<std::string> axes;
    for (int axis = 0; axis < rank_; ++axis) {
      const std::string low = mode();
      axes.push_back(dice_.chance(35)   ? "wrap"
                     : dice_.chance(10) ? "none"
                     : dice_.chance(30) ? fmt::format("({}, {})", low, mode())
                                        : low);
    }
    // A mirror along the first axis leaves a box no partial sums.
    if (family_ == Family::boxes && dice_.chance(80)) axes[0] = dice_.word({"wrap", "constant(1)"});
    return shared_borders_ = fmt::format("{}", fmt::join(axes, ", "));
  }

  Field declare(const std::string& kind, const std::string& name, const std::string& type,
                int components = 0) {
    text_ += fmt::format("{} {}{}: {}[{}D]\n", kind, name,
                         components > 0 ? fmt::format("({})", components) : "", type, rank_);
    if (bordered_ && type != "bool" && (kind == "field" || dice_.chance(40)))
      text_ += fmt::format("boundary {}: {}\n", name, borders());
    return {name, type[0] == 'f', components};
  }

  std::string offset(int reach) {
    std::vector<int> entries(rank_);
    const bool star = dice_.chance(60);
    const int chosen = dice_.between(first_moved_, rank_ - 1);
    for (int axis = first_moved_; axis < rank_; ++axis)
      entries[axis] = star && axis != chosen ? 0 : dice_.between(-reach, reach);
    return fmt::format("[{}]", fmt::join(entries, ","));
  }

  std::string component(const Field& field) {
    return field.components > 0 ? fmt::format("({})", dice_.between(0, field.components - 1)) : "";
  }

  std::string access() {
    const Field field = dice_.pick(readable_);
    const std::string moved = field.name == unmoved_ || dice_.chance(20) ? "" : offset(reach_);
    return field.name + moved + component(field);
  }

  std::string leaf(bool floating) {
    if (dice_.chance(75)) return floating ? access() : "i32(" + access() + ")";
    if (dice_.chance(15))
      return dice_.word(
          {fmt::format("i32(index({}))", dice_.between(0, rank_ - 1)), "i32(step)", "i32(extent(0))"});
    return floating ? dice_.word({"p", "0.1", "1/3", "2", "0", "1", "-1", "k"})
                    : dice_.word({"k", "2", "-7", "0", "1"});
  }

  std::string expression(int depth, bool floating) {
    if (depth == 0) return leaf(floating);
    const std::string a = expression(depth - 1, floating);
    const std::string b = expression(dice_.between(0, depth - 1), floating);
    if (dice_.chance(family_ == Family::sweeps ? 55 : 85))
      return fmt::format("({} {} {})", a, dice_.word({"+", "+", "-", "*"}), b);
    if (dice_.chance(25)) {
      const std::string test = fmt::format("{} {} {}", a, dice_.word({"<", "<=", "==", "!=", ">", ">="}), b);
      const std::string other = leaf(floating);
      return fmt::format("select({}, {}, {})",
                         dice_.chance(30) ? fmt::format("not {} or {} > 0", test, other) : test, b,
                         leaf(floating));
    }
    const std::string form =
        floating ? dice_.word({"({} / {})", "min({}, {})", "max({}, {})", "(sqrt(abs({})) + {})",
                               "({}^2 - {})", "(floor(3 * {}) * {})", "({} % {})", "({} // {})",
                               "copysign({}, {})", "(u8(300 * {}) + round(4 * {}))", "(-{} / 4 + f64({}))"})
                 : dice_.word({"({} // {})", "({} % {})", "min({}, {})", "bit_xor({}, {})",
                               "shift_left({}, {})", "shift_right({}, {})", "(abs({}) + i64({}))",
                               "(u32({}) * u32({}))", "bit_and(bit_not({}), {})"});
    return fmt::format(fmt::runtime(form), a, b);
  }

  std::string region() {
    std::vector<std::string> slices;
    const bool dense = is_loop();
    const std::string inner = fmt::format("{0}:-{0}", reach_);
    for (int axis = 0; axis < rank_; ++axis) {
      slices.push_back(dense ? inner
                             : dice_.word({inner, inner, inner + ":2", inner + ":3", inner + ":11",
                                           std::to_string(reach_), bordered_ ? ":" : inner}));
    }
    if (dense && dice_.chance(50))
      slices[dice_.between(0, rank_ - 1)] = dice_.word({std::to_string(reach_), "1:1"});
    return fmt::format("[{}]{}", fmt::join(slices, ", "),
                       !dense && dice_.chance(30) ? fmt::format(" parity {}", dice_.between(0, 1)) : "");
  }

  void assign(const Field& target, const std::string& type, bool next, int depth, int over_percent) {
    unmoved_ = next ? "" : target.name;
    const bool over = dice_.chance(over_percent);
    if (over) text_ += "over " + region() + " {\n";
    for (int i = 0; i < std::max(target.components, 1); ++i) {
      if (i > 0 && target.name[0] != 't' && dice_.chance(15)) continue;
      const std::string value = expression(depth, target.floating || dice_.chance(20));
      text_ += fmt::format("{}{}{} = {}\n", next ? "next " : "", target.name,
                           target.components > 0 ? fmt::format("({})", i) : "",
                           target.floating ? value : fmt::format("{}({})", type, value));
    }
    if (over) text_ += "}\n";
  }

  void sweeps() {
    const auto type = [&] {
      return dice_.chance(65)
                 ? float_
                 : dice_.word({"f32", "f64", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "bool"});
    };
    for (int i = dice_.between(1, 2); i > 0; --i) {
      const std::string chosen = type();
      readable_.push_back(declare("field", fmt::format("a{}", i), chosen, dice_.pick<int>({0, 0, 0, 3})));
    }
    if (dice_.chance(40)) text_ += fmt::format("ghost {}\n", 2 * reach_);
    for (int i = dice_.pick<int>({1, 1, 2, 3}); i > 0; --i) {
      const bool temp = i > 1 && dice_.chance(50);
      const std::string chosen = type();
      const Field target = declare(temp ? "temp" : "field", fmt::format("{}{}", temp ? 't' : 'v', i), chosen,
                                   dice_.pick<int>({0, 0, 0, 2}));
      if (!temp) readable_.push_back(target);
      if (dice_.chance(30)) {
        unmoved_.clear();
        text_ += fmt::format("let g{} = {} + {}\n", i, access(), expression(1, true));
        readable_.push_back({fmt::format("g{}", i), true, 0});
      }
      assign(target, chosen, !temp && dice_.chance(30), dice_.between(1, 3), temp ? 10 : 35);
      if (temp) readable_.push_back(target);
    }
  }

  void steps() {
    const std::string type = dice_.chance(12) ? dice_.word({"u8", "i32"}) : float_;
    const bool leapfrog = dice_.chance(25);
    std::vector<Field> state;
    for (int i = leapfrog ? 2 : dice_.pick<int>({1, 1, 2}); i > 0; --i) {
      state.push_back(declare("field", fmt::format("u{}", i), type, dice_.chance(10) ? 2 : 0));
    }
    readable_ = state;
    if (dice_.chance(30)) readable_.push_back(declare("field", "c", float_));
    if (leapfrog && !bordered_) text_ += fmt::format("ghost {}\n", reach_);
    if (dice_.chance(20)) {
      const Field temp = declare("temp", "t", float_);
      assign(temp, float_, false, 2, 0);
      readable_.push_back(temp);
    }
    const int levels = leapfrog || state[0].components > 0 ? 0 : dice_.pick<int>({0, 0, 1, 2});
    for (int level = 0; level < levels; ++level)
      readable_.push_back(declare("field", fmt::format("old{}", level), type));
    for (const Field& field : state) assign(field, type, !leapfrog, dice_.between(2, 3), 10);
    if (dice_.chance(20)) assign(state[0], type, !leapfrog, 1, 100);
    for (int level = 0; level < levels; ++level)
      text_ += fmt::format("next old{} = {}\n", level, level == 0 ? state[0].name : "old0");
    if (dice_.chance(15)) assign(declare("field", "seen", float_), float_, false, 1, 20);
  }

  std::string table(const std::vector<int>& sizes, std::size_t axis, int zero_percent) {
    if (axis == sizes.size())
      return dice_.chance(zero_percent) ? "0"
             : dice_.chance(5)          ? "-1"
                                        : fmt::format("{}/16", dice_.between(1, 16));
    std::vector<std::string> rows;
    rows.reserve(sizes[axis]);
    for (int i = 0; i < sizes[axis]; ++i) rows.push_back(table(sizes, axis + 1, zero_percent));
    return fmt::format("[{}]", fmt::join(rows, ", "));
  }

  void boxes() {
    reach_ = std::min(reach_, 2);
    const Field u = declare("field", "u", float_);
    readable_ = {u};
    const auto box = [&](const std::string& name) {
      std::vector<int> sizes(rank_);
      for (int& size : sizes) size = dice_.between(2, 2 * (rank_ == 3 ? 1 : reach_) + 1);
      return fmt::format("correlate({}, {})", name, table(sizes, 0, dice_.pick<int>({0, 0, 30})));
    };
    std::string input = "u";
    if (dice_.chance(25)) {
      input = declare("temp", "t", float_).name;
      text_ += fmt::format("t = {} * u\n", box("u"));
    }
    const std::string value =
        dice_.chance(60) ? box(input) : fmt::format("{} - p * {}", access(), box(input));
    text_ += dice_.chance(20) ? fmt::format("over {} {{\nnext u = {}\n}}\n", region(), value)
                              : fmt::format("next u = {}\n", value);
  }

  void filters() {
    std::string input = declare("field", "x", dice_.chance(15) ? "u8" : float_).name;
    declare("field", "y", float_);
    first_moved_ = std::max(first_moved_, rank_ - 3);
    const int axes = rank_ - first_moved_;
    if (dice_.chance(50)) {
      std::vector<int> sizes;
      std::vector<int> along;
      for (int axis = first_moved_; axis < rank_; ++axis) {
        sizes.push_back(axes == 1   ? dice_.between(100, 170)
                        : axes == 2 ? dice_.pick<int>({5, 7, 12, 13, 35})
                                    : dice_.between(3, 6));
        along.push_back(axis);
      }
      reach_ = std::ranges::max(sizes) / 2;
      text_ += fmt::format("y = correlate(x, {}, axes=({}))\n", table(sizes, 0, dice_.pick<int>({0, 20})),
                           fmt::join(along, ", "));
      return;
    }
    for (int axis = first_moved_; axis < rank_; ++axis) {
      const std::string output =
          axis + 1 == rank_ ? "y" : declare("temp", fmt::format("t{}", axis), float_).name;
      const int size = dice_.between(2, axes == 3 ? 7 : 17);
      reach_ = std::max(reach_, size / 2);
      const std::string weights = table({size}, 0, 5);
      text_ += fmt::format("{} = correlate({}, {}, axes={}, center={})\n", output, input, weights, axis,
                           dice_.between(0, size - 1));
      input = output;
    }
  }

  Family family_;
  Dice& dice_;
  int rank_ = 2;
  int first_moved_ = 0;
  int reach_ = 1;
  bool bordered_ = false;
  std::string float_;
  std::string shared_borders_;
  std::string unmoved_;
  std::string text_;
  std::vector<Field> readable_;
};

}  // namespace

Case with_some_halves(Case made, int seed) {
  if (seed % 4 != 1) return made;
  Dice dice(seed);
  const std::string usual = dice.word({"f16", "bf16"});
  const std::regex declaration(R"(((?:field|temp) (\w+)[^:]*: )f(?:32|64)(\[.*))");
  std::istringstream lines(std::exchange(made.text, ""));
  for (std::string line; std::getline(lines, line); made.text += line + "\n") {
    std::smatch parts;
    if (std::regex_match(line, parts, declaration) && !made.lists.contains(parts[2]) && dice.chance(85))
      line = parts.str(1) + (dice.chance(85) ? usual : dice.word({"f16", "bf16"})) + parts.str(3);
  }
  return made;
}

Case random_case(Family family, Dice& dice) {
  if (family == Family::boxes) return Generator(family, dice).generate();
  if (family >= Family::columns) return random_textbook(family, dice);
  if (family == Family::pushes) return random_pushes(dice);
  if (family == Family::numbers) return random_numbers(dice);
  if (family == Family::waves) return random_solver(dice, dice.chance(50), true);
  return family >= Family::solvers ? random_solver(dice, family == Family::models)
                                   : Generator(family, dice).generate();
}
