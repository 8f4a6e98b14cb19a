// Random programs that write at offsets: streaming in place and between two arrays, scatters, and odd
// mixtures.
#include <fmt/format.h>

#include "generator.hpp"

namespace {

class PushGenerator {
 public:
  explicit PushGenerator(Dice& dice) : dice_(dice) {}

  Case generate() {
    rank_ = dice_.pick<int>({1, 2, 2, 2, 3, 3, 4});
    reach_ = rank_ > 2 ? 1 : dice_.pick<int>({1, 1, 2, 5});
    // Sweeps with many outputs have code of their own.
    count_ = rank_ < 4 && dice_.chance(25) ? 9 : dice_.between(1, 4);
    declare();
    const int kind = dice_.between(0, 9);
    for (int phase = dice_.pick<int>({1, 2, 2}); phase > 0; --phase) {
      const bool over = dice_.chance(20);
      if (over) text_ += "over " + region() + " {\n";
      kind < 4 ? in_place() : kind < 6 ? two_arrays(phase) : kind < 8 ? to_next() : mixture();
      if (over) text_ += "}\n";
    }
    if (dice_.chance(10)) text_ += "reduce total: sum = f(0)\n";
    made_.text = text_;
    made_.steps = dice_.pick<int>({1, 2, 5, 6, 9});
    made_.threads = dice_.between(1, 3);
    made_.cpu_schedule = setting("depth", {"2", "3", "4"}, 60) + setting("chunk", {"1", "3", "8"}) +
                         setting("lanes", {"1", "4", "8", "16"}) + setting("rows", {"2", "3"}) +
                         setting("tile_y", {"2", "7"}) + setting("tile_x", {"16", "50"}) +
                         setting("streaming", {"on"});
    made_.cuda_schedule =
        dice_.chance(15) ? "indexing=flat" : setting("lanes", {"2", "4"}) + setting("rows", {"2", "3"});
    return made_;
  }

 private:
  std::string setting(const std::string& key, const std::vector<std::string>& values, int percent = 30) {
    return dice_.chance(percent) ? key + "=" + dice_.word(values) + "," : "";
  }

  void declare() {
    const int style = dice_.between(0, 3);
    std::vector<std::string> borders;
    for (int axis = 0; axis < rank_; ++axis) {
      const int most = axis == rank_ - 1 ? (rank_ < 4 ? 140 : 20) : rank_ == 2 ? 60 : rank_ == 3 ? 16 : 6;
      const int least = count_ > 4 && axis == rank_ - 1 ? 100 : 5;
      const int size = dice_.chance(8) ? dice_.between(1, 3) : dice_.between(least, most);
      made_.shape.push_back(dice_.chance(50) ? (size + 3) / 4 * 4 : size);
      borders.push_back(style == 0  ? "none"
                        : style < 3 ? dice_.word({"wrap", "wrap", "wrap", "constant(1)"})
                                    : dice_.word({"wrap", "edge", "reflect", "none", "constant(1)",
                                                  "(edge, wrap)", "(wrap, symmetric)"}));
    }
    text_ += fmt::format("field f({0}), g({0}), c, seen: {1}[{2}D]\nfield cells({2}): i32[1D]\n", count_,
                         dice_.word({"f32", "f64"}), rank_);
    for (const char* name : {"f", "g", "c"})
      text_ += fmt::format("boundary {}: {}\n", name, fmt::join(borders, ", "));
    if (dice_.chance(style == 0 ? 70 : 15)) text_ += fmt::format("ghost {}\n", reach_);
    constexpr int kListed = 12;
    made_.shapes["cells"] = {kListed};
    for (int i = 0; i < kListed * rank_; ++i) {
      const int last = static_cast<int>(made_.shape[i % rank_]) - 1;
      const int rim = style == 0 && last >= 2 * reach_ ? reach_ : 0;
      made_.lists["cells"].push_back(dice_.between(rim, last - rim));
    }
  }

  std::string region() {
    if (dice_.chance(30)) return "cells";
    const std::string inner = fmt::format("{0}:-{0}", reach_);
    std::vector<std::string> slices(rank_);
    for (std::string& slice : slices) slice = dice_.word({inner, inner, ":", inner + ":2", inner + ":11"});
    return fmt::format("[{}]{}", fmt::join(slices, ", "), dice_.chance(30) ? " parity 1" : "");
  }

  std::string offset() {
    std::vector<int> entries(rank_);
    for (int& entry : entries) entry = dice_.chance(35) ? 0 : dice_.between(-reach_, reach_);
    return fmt::format("[{}]", fmt::join(entries, ","));
  }

  std::string element(const std::string& field, int component) {
    return fmt::format("{}{}({})", field, offset(), component);
  }

  /// A blend of some values, which neither grows nor dies in a few steps.
  std::string blend(const std::vector<std::string>& values) {
    const std::string shared = "sqrt(abs(c)) / (2 + c^2)";
    const std::string extra =
        dice_.chance(75)
            ? "1/8"
            : dice_.word({"c" + offset(), fmt::format("index({}) / 64", dice_.between(0, rank_ - 1)),
                          "c.extent(0) / 64",
                          fmt::format("({0}){1} - ({0}){2}", shared, offset(), offset())});
    const std::string first = dice_.pick(values);
    return fmt::format("{} * 3/4 - {} / 4 + {}", first, dice_.pick(values), extra);
  }

  /// Each cell reads the elements that it then writes.
  void in_place() {
    std::vector<std::string> elements;
    std::vector<std::string> values;
    for (int q = 0; q < count_; ++q) {
      values.push_back(fmt::format("a{}", names_++));
      text_ += fmt::format("let {} = {}\n", values.back(), elements.emplace_back(element("f", q)));
    }
    for (const std::string& target : elements) text_ += fmt::format("{} = {}\n", target, blend(values));
    if (dice_.chance(30)) text_ += fmt::format("seen = {}\n", blend({elements[0], values[0]}));
  }

  std::vector<std::string> reads_of(const std::string& field) {
    std::vector<std::string> values;
    values.reserve(count_);
    for (int q = 0; q < count_; ++q)
      values.push_back(dice_.chance(70) ? fmt::format("{}({})", field, q) : element(field, q));
    return values;
  }

  void two_arrays(int phase) {
    const std::vector<std::string> values = reads_of(phase == 1 ? "f" : "g");
    for (int q = 0; q < count_; ++q) {
      const std::string target = element(phase == 1 ? "g" : "f", q);
      text_ += fmt::format("{} = {}\n", target, blend(values));
    }
  }

  void to_next() {
    const std::vector<std::string> values = reads_of("f");
    for (int q = 0; q < count_; ++q) {
      const std::string target = element("f", q);
      const std::string verb = dice_.word({"=", "=", "+="});
      text_ += fmt::format("next {} {} {}\n", target, verb, blend(values));
    }
    for (int q = dice_.chance(20) ? 0 : count_; q < count_; ++q)
      text_ += fmt::format("next g({0}) = f({0})\n", q);
  }

  /// Statements that overwrite each other's elements, and the old values that lets hold.
  void mixture() {
    std::vector<std::string> values;
    for (int i = dice_.between(2, 4); i > 0; --i) {
      values.push_back(fmt::format("a{}", names_++));
      const std::string read = dice_.word({"f", "g"});
      text_ += fmt::format("let {} = {}\n", values.back(), element(read, dice_.between(0, count_ - 1)));
      const std::string written = dice_.word({"f", "g"});
      const std::string target = element(written, dice_.between(0, count_ - 1));
      const std::string verb = dice_.word({"=", "+="});
      text_ += fmt::format("{} {} {}\n", target, verb, blend(values));
    }
  }

  Dice& dice_;
  Case made_;
  int rank_ = 2;
  int reach_ = 1;
  int count_ = 1;
  int names_ = 0;
  std::string text_;
};

}  // namespace

Case random_pushes(Dice& dice) { return PushGenerator(dice).generate(); }
