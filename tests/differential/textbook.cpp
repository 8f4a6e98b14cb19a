// Random programs in the textbook's forms: ordered blocks and solves, staggered fields, Runge-Kutta steps,
// states, and walls that change. Each family leans on one of them, and may mix in the others.
#include <fmt/format.h>

#include "generator.hpp"

namespace {

class TextbookGenerator {
 public:
  TextbookGenerator(Family family, Dice& dice) : family_(family), dice_(dice) {}

  Case generate() {
    rank_ = dice_.pick<int>({1, 2, 2, 2, 3, 3, 3, 4});
    axis_ = dice_.between(0, rank_ - 1);
    staggered_ = family_ == Family::staggered || dice_.chance(20);
    clock_ = dice_.chance(family_ == Family::integrations ? 60 : 15);
    declare();
    for (int count = dice_.pick<int>({1, 1, 2, 3}); count > 0; --count) {
      const Family kind =
          dice_.chance(80) ? family_
                           : dice_.pick<Family>({Family::columns, Family::staggered, Family::integrations});
      if (kind == Family::columns) dice_.chance(45) ? solve() : ordered();
      if (kind == Family::staggered) sweeps();
      if (kind == Family::integrations) integrate();
    }
    if (dice_.chance(10)) text_ += fmt::format("reduce total: sum = {}\n", dice_.pick(fields_));
    if (clock_ && !timed_)
      text_ += dice_.word({"next t = t + dt\n", "t += dt\n", "next t = t / 2 + step / 8\n"});
    made_.text = text_;
    made_.steps = dice_.pick<int>({1, 2, 5, 6});
    made_.threads = dice_.between(1, 3);
    const std::string either =
        setting("fuse", {"off", "on", "on", "on"}, 32) + setting("chunk", {"1", "2", "4", "16"});
    const std::string deep = family_ == Family::columns
                                 ? ""
                                 : setting("depth", {"2", "3"}, family_ == Family::staggered ? 85 : 50);
    if (!deep.empty()) made_.steps = std::max<std::int64_t>(made_.steps, 2);
    made_.cpu_schedule = either + deep + setting("lanes", {"1", "4", "8"}) + setting("tile_x", {"16", "50"});
    made_.cuda_schedule = either + deep;
    return made_;
  }

 private:
  std::string setting(const std::string& key, const std::vector<std::string>& values, int percent = 25) {
    return dice_.chance(percent) ? key + "=" + dice_.word(values) + "," : "";
  }

  std::string wall() {
    const std::string value = dice_.word({"1/2", "dt", "step / 8", "index(0) / 16", "c", clock_ ? "t" : "0"});
    return dice_.word({"edge", "reflect", "symmetric", "constant(1)", "constant(" + value + ")",
                       "dirichlet(" + value + ")", "neumann(" + value + ")", "robin(1, 2, " + value + ")"});
  }

  std::string faces() {
    std::vector<int> axes;
    for (int axis = 0; axis < rank_ && staggered_; ++axis) {
      if (dice_.chance(35)) axes.push_back(axis);
    }
    return axes.empty() ? "" : fmt::format(" faces {}", fmt::join(axes, ", "));
  }

  void declare() {
    type_ = fmt::format("{}[{}D]", dice_.word({"f32", "f32", "f64", "f64", "c64"}), rank_);
    std::vector<int> styles;
    for (int axis = 0; axis < rank_; ++axis) {
      const int most = rank_ == 1 ? 200 : rank_ == 2 ? 75 : rank_ == 3 ? (axis == 2 ? 45 : 18) : 8;
      const int size = dice_.chance(8) ? dice_.between(1, 3) : dice_.between(5, most);
      made_.shape.push_back(dice_.chance(40) ? (size + 3) / 4 * 4 : size);
      styles.push_back(dice_.between(0, 4));
    }
    text_ = fmt::format("param dt = 1/8\n{}field c: {}\n", clock_ ? "state t: f32 = 1/4\n" : "", type_);
    text_ += fmt::format("field dz: f32[1D] along {}\nboundary dz: edge\n", axis_);
    for (const std::string& name : fields_) text_ += fmt::format("field {}: {}{}\n", name, type_, faces());
    for (const char* name : {"u", "v", "w", "c"}) {
      std::vector<std::string> borders;
      for (const int style : styles) {
        borders.push_back(style == 0                   ? "none"
                          : style == 1                 ? "wrap"
                          : style == 2 || *name == 'c' ? dice_.word({"edge", "constant(0)", "symmetric"})
                                                       : fmt::format("({}, {})", wall(), wall()));
      }
      text_ += fmt::format("boundary {}: {}\n", name, fmt::join(borders, ", "));
    }
    for (const std::string& name : fields_) updates_[name] = dice_.chance(40) ? "next " : "";
  }

  /// `along` is the distance on the ordered axis, and `across` the chance of one on each other.
  std::string offset(int along, int across) {
    std::vector<int> entries(rank_);
    for (int axis = 0; axis < rank_; ++axis)
      entries[axis] = axis == axis_ ? along : dice_.chance(across) ? dice_.pick<int>({-1, 1}) : 0;
    return fmt::format("[{}]", fmt::join(entries, ","));
  }

  /// It neither grows nor dies in a few steps.
  std::string blend(const std::function<std::string()>& read) {
    const std::string first = read();
    const std::string second = read();
    const std::string extra =
        dice_.chance(60)
            ? "c / 8"
            : dice_.word({"dz / 4", "dz" + offset(1, 0) + " / 4",
                          fmt::format("index({}) / 64", dice_.between(0, rank_ - 1)),
                          fmt::format("extent({}) / 64", dice_.between(0, rank_ - 1)), clock_ ? "t" : "dt"});
    return fmt::format("{} * 3/4 - {} / 4 + {}", first, second, extra);
  }

  std::string nearby(const std::vector<std::string>& names, int across = 40) {
    const std::string name = dice_.pick(names);
    return name + offset(dice_.between(-1, 1), across);
  }

  std::string temp(const std::string& like = "") {
    std::string name = fmt::format("k{}", temps_++);
    text_ += like.empty() ? fmt::format("temp {}: {}{}\n", name, type_, faces())
                          : fmt::format("temp {} like {}\n", name, like);
    return name;
  }

  /// What a statement may read at offsets without a race.
  std::vector<std::string> others(const std::string& target) {
    std::vector<std::string> names = {"c"};
    for (const std::string& name : fields_) {
      if (name != target || !updates_[name].empty()) names.push_back(name);
    }
    return names;
  }

  std::string region() {
    std::vector<std::string> slices(rank_);
    for (std::string& slice : slices)
      slice = dice_.word({":", ":", "1:-1", "1:-1", "1:", ":-1", "0", "-1", "1:-1:2"});
    return fmt::format("over [{}] ", fmt::join(slices, ", "));
  }

  void put(const std::string& statement, int limited) {
    text_ += dice_.chance(limited) ? fmt::format("{}{{ {} }}\n", region(), statement) : statement + "\n";
  }

  void sweeps() {
    // Neighbours that read none of each other's results.
    for (const char* target : {"u", "v"}) {
      if (!dice_.chance(50)) continue;
      text_ +=
          fmt::format("{}{} += {}\n", updates_[target], target, blend([&] { return nearby({"w", "c"}); }));
    }
    for (int count = dice_.between(1, 3); count > 0; --count) {
      const std::string target = dice_.pick(fields_);
      std::vector<std::string> names = others(target);
      if (dice_.chance(40)) {
        const std::string flux = temp(dice_.chance(30) ? dice_.pick(fields_) : "");
        text_ += fmt::format("{} = {}\n", flux, blend([&] { return nearby(names); }));
        names = {flux};
      }
      const std::string verb = dice_.word({"=", "+="});
      put(fmt::format("{}{} {} {}", updates_[target], target, verb, blend([&] { return nearby(names); })),
          15);
    }
  }

  void ordered() {
    const int across = dice_.pick<int>({0, 0, 0, 25});
    std::vector<std::string> scratch;
    for (int count = dice_.between(0, 2); count > 0; --count) {
      scratch.push_back(temp(dice_.chance(50) ? "c" : ""));
      if (dice_.chance(50)) text_ += fmt::format("{} = c\n", scratch.back());
    }
    std::vector<std::string> ready = fields_;
    for (int block = dice_.between(1, 2); block > 0; --block) {
      const int behind = dice_.pick<int>({-1, 1});
      text_ += fmt::format("{} {} {{\n", behind < 0 ? "forward" : "backward", axis_);
      std::vector<std::string> targets = scratch;
      for (int count = dice_.between(1, 2); count > 0; --count) targets.push_back(dice_.pick(fields_));
      for (const std::string& target : targets) {
        const auto read = [&] {
          const int kind = dice_.between(0, 9);
          if (kind < 4) return target + offset(behind * dice_.pick<int>({1, 1, 1, 2}), across);
          return kind < 6 ? "c" + offset(dice_.between(-1, 1), 30) : nearby(ready, across);
        };
        const std::string value = blend(read);
        if (dice_.chance(15)) text_ += fmt::format("let a{0} = {1}\n", temps_, value);
        const bool named = text_.ends_with(value + "\n");
        put(fmt::format("{}{} = {}", updates_[target], target, named ? fmt::format("a{}", temps_++) : value),
            25);
        ready.push_back(target);
      }
      text_ += "}\n";
    }
    if (!scratch.empty() && dice_.chance(50))
      text_ += fmt::format("{}w = {}\n", updates_["w"], nearby(scratch, across));
  }

  void solve() {
    const std::string field = dice_.pick(fields_);
    const bool direct = dice_.chance(60);
    const std::string target = direct ? field : temp(dice_.chance(50) ? field : "");
    const auto read = [&] { return dice_.chance(50) ? dice_.pick(fields_) : nearby(others(field), 15); };
    std::vector<std::string> terms;
    for (const char* form : {"{} / 8", "2 + abs({})", "{} / 8", "{}"})
      terms.push_back(dice_.chance(15) ? dice_.word({"3", "dz + 3"})
                                       : fmt::format(fmt::runtime(form), read()));
    put(fmt::format("{}{} = tridiagonal({}, axis={})", updates_[target], target, fmt::join(terms, ", "),
                    axis_),
        direct ? 15 : 0);
    if (!direct)
      text_ +=
          fmt::format("{}{} = {}\n", updates_[field], field, blend([&] { return nearby({target}, 15); }));
  }

  void integrate() {
    std::vector<std::string> names = fields_;
    const std::string flux = dice_.chance(40) ? temp(dice_.chance(30) ? "u" : "") : "";
    if (clock_ && dice_.chance(20))
      text_ += fmt::format("reduce fastest{0}: max = abs(u)\nlet h{0} = dt / (1 + fastest{0})\n", temps_);
    const std::string size =
        text_.ends_with(")\n") && text_.find(fmt::format("h{} =", temps_)) != std::string::npos
            ? fmt::format("h{}", temps_++)
            : "dt";
    text_ += fmt::format("integrate {} by {} {{\n", dice_.word({"euler", "heun", "ssprk3", "rk4"}), size);
    if (!flux.empty()) {
      text_ += fmt::format("{} = {}\n", flux, blend([&] { return nearby(names); }));
      names.push_back(flux);
    }
    for (const std::string& field : fields_) {
      if (field != "u" && dice_.chance(50)) continue;
      put(fmt::format("rate {} = {}", field, blend([&] { return nearby(names); })), 8);
      if (dice_.chance(15)) put(fmt::format("rate {} += c", field), 60);
    }
    if (clock_ && !timed_ && dice_.chance(60)) {
      text_ += "rate t = 1\n";
      timed_ = true;
    }
    text_ += "}\n";
  }

  Family family_;
  Dice& dice_;
  Case made_;
  int rank_ = 2;
  int axis_ = 0;
  bool staggered_ = false;
  /// Whether there is a state, and whether a statement has moved it on.
  bool clock_ = false;
  bool timed_ = false;
  int temps_ = 0;
  std::string type_;
  std::string text_;
  const std::vector<std::string> fields_ = {"u", "v", "w"};
  /// For each field, "next " or nothing.
  std::map<std::string, std::string> updates_;
};

}  // namespace

Case random_textbook(Family family, Dice& dice) { return TextbookGenerator(family, dice).generate(); }
