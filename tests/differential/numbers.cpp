// Random programs that mix complex and real numbers, with NumPy's sign and NaN functions and negative axes.
#include <fmt/format.h>

#include "generator.hpp"

namespace {

class NumberGenerator {
 public:
  explicit NumberGenerator(Dice& dice) : dice_(dice) {}

  Case generate() {
    rank_ = dice_.pick<int>({1, 2, 2, 2, 3, 3, 4});
    reach_ = rank_ > 2 ? 1 : dice_.pick<int>({1, 1, 2, 5});
    wide_ = dice_.chance(40);
    borders_ = dice_.word({"wrap", "edge", "constant(0)", "dirichlet(0)", "(reflect, neumann(p))", ""});
    text_ = "param p = 0.375\nparam k: c64 = 0.25 - 0.5j\n";
    if (borders_.empty()) text_ += fmt::format("ghost {}\n", 2 * reach_);
    add(declare("field", "x", false));
    add(declare("field", "z", true, dice_.pick<int>({0, 0, 0, 2})));
    if (dice_.chance(35)) {
      const Field temp = declare("temp", "t", dice_.chance(80));
      assign("", temp);
      add(temp);
    }
    const bool next = dice_.chance(60);
    const bool steps = next && dice_.chance(70);
    assign(next ? "next " : "", next ? complex_[0] : declare("field", "y", dice_.chance(80)));
    if (dice_.chance(20)) assign("", declare("field", "seen", false));
    if (dice_.chance(20))
      text_ += fmt::format("reduce total: sum = conj({0}) * {0} + k\n", read(true, false));
    Case made{.text = text_,
              .steps = steps ? dice_.between(2, 7) : 1,
              .math = dice_.chance(20) ? stencilc::Math::exact : stencilc::Math::reproducible,
              .threads = dice_.between(1, 3)};
    for (int axis = 0; axis < rank_; ++axis) {
      const int most = axis == rank_ - 1 ? (rank_ < 4 ? 140 : 20) : rank_ == 2 ? 60 : rank_ == 3 ? 16 : 6;
      const int size = dice_.between(2, most) + (borders_.empty() ? 4 * reach_ : 0);
      made.shape.push_back(dice_.chance(50) ? (size + 3) / 4 * 4 : size);
    }
    const std::string depth = steps ? setting("depth", {"2", "3"}, 60) : "";
    made.cpu_schedule = depth + setting("lanes", {"1", "2", "4", "8", "16"}) + setting("rows", {"2", "3"}) +
                        setting("tile_y", {"2", "7"}) + setting("tile_x", {"16", "50"}) +
                        setting("streaming", {"on"});
    made.cuda_schedule = depth + setting("lanes", {"1", "2", "4"}) + setting("rows", {"2", "3"}) +
                         setting("block", {"32x2", "32x4"});
    return made;
  }

 private:
  struct Field {
    std::string name;
    bool complex;
    int components;
  };

  std::string setting(const std::string& key, const std::vector<std::string>& values, int percent = 30) {
    return dice_.chance(percent) ? key + "=" + dice_.word(values) + "," : "";
  }

  Field declare(const std::string& kind, const std::string& name, bool complex, int components = 0) {
    const bool wide = wide_ != dice_.chance(10);
    text_ += fmt::format("{} {}{}: {}[{}D]\n", kind, name, components > 0 ? "(2)" : "",
                         complex ? (wide ? "c128" : "c64") : (wide ? "f64" : "f32"), rank_);
    if (!borders_.empty() && kind == "field")
      text_ += fmt::format("boundary {}: {}\n", name, complex && dice_.chance(15) ? "constant(k)" : borders_);
    return {name, complex, components};
  }

  void add(const Field& field) { (field.complex ? complex_ : real_).push_back(field); }

  int axis() { return dice_.between(-rank_, rank_ - 1); }

  std::string read(bool complex, bool moved = true) {
    const Field field = dice_.pick(complex ? complex_ : real_);
    std::vector<int> offset(rank_);
    if (moved) offset[(axis() + rank_) % rank_] = dice_.between(-reach_, reach_);
    return fmt::format("{}[{}]{}", field.name, fmt::join(offset, ","),
                       field.components > 0 ? fmt::format("({})", dice_.between(0, 1)) : "");
  }

  /// Of neighbours, so that both parts often get the same weights.
  std::string weighted_sum() {
    const std::string of = read(true, false);
    const int kind = dice_.between(0, 3);
    if (kind == 0) return fmt::format("laplacian({})", of);
    if (kind == 1) return fmt::format("diff({}, axis={})", of, axis());
    if (kind == 2) return fmt::format("correlate({}, [1/4, 0.5j, 1 - 2j], axes={})", of, axis());
    std::string sum = of;
    for (int i = dice_.between(2, 6); i > 0; --i) {
      sum += dice_.word({" + ", " + ", " - ", " + p * ", " - 1/3 * "});
      sum += read(true);
    }
    return "(" + sum + ")";
  }

  std::string leaf(bool complex) {
    if (dice_.chance(80)) return complex && dice_.chance(50) ? weighted_sum() : read(complex);
    if (complex) return dice_.word({"k", "0.5j", "(1 - 2j)", "1j"});
    return dice_.chance(50) ? dice_.word({"p", "0", "-1"})
                            : fmt::format("(f32(index({0})) / f32(extent({0})))", axis());
  }

  /// In the forms, Z stands for a complex operand and X for a real one.
  std::string expression(int depth, bool complex) {
    if (depth == 0) return leaf(complex);
    const std::string form =
        !complex ? dice_.word({"real(Z)", "imag(Z)", "abs(Z)", "abs(Z)^2", "(X * X)", "sign(X)",
                               "clamp(X, X, 1/2)", "fmin(X, X)", "fmax(X, X)", "select(isnan(X), X, 1)",
                               "select(isfinite(Z), X, 1)", "select(isinf(X), 1, X)"})
        : dice_.chance(60)
            ? dice_.word({"(Z + Z)", "(Z - Z)", "(Z * Z)", "(X * Z)", "(1j * Z)", "(Z + X)"})
            : dice_.word({"(Z / Z)", "(Z / X)", "(X / Z)", "conj(Z)", "(-Z)", "Z^2", "Z^-3", "sqrt(Z)",
                          "sign(Z)", "complex(X, X)", "c64(Z)", "c128(X)", "select(X < 0, Z, X)",
                          "select(Z == Z, X, Z)", "select(Z != X, Z, 1j)"});
    std::string text;
    for (const char letter : form) {
      text += letter == 'Z' || letter == 'X'
                  ? "(" + expression(dice_.between(0, depth - 1), letter == 'Z') + ")"
                  : std::string(1, letter);
    }
    return text;
  }

  void assign(const std::string& prefix, const Field& target) {
    for (int i = 0; i < std::max(target.components, 1); ++i) {
      text_ += fmt::format("{}{}{} = {}\n", prefix, target.name,
                           target.components > 0 ? fmt::format("({})", i) : "",
                           expression(dice_.between(1, 3), target.complex));
    }
  }

  Dice& dice_;
  int rank_ = 2;
  int reach_ = 1;
  bool wide_ = false;
  /// Empty for ghost layers.
  std::string borders_;
  std::string text_;
  std::vector<Field> real_;
  std::vector<Field> complex_;
};

}  // namespace

Case random_numbers(Dice& dice) { return NumberGenerator(dice).generate(); }
