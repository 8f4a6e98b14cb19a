// Reads programs: their declarations, regions and borders.
#include <fmt/format.h>

#include "builders/complex.hpp"
#include "ir/limits.hpp"
#include "ir/program.hpp"
#include "ir/walk.hpp"
#include "language/statements.hpp"
#include "stencilc/solver.hpp"

namespace stencilc {
namespace language {
namespace {

using ir::fail;

class Parser final : StatementParser {
 public:
  Parser(std::string_view text, std::string_view file) : StatementParser(text, file) {}

  std::vector<Statement> program() {
    statements();
    if (in_.peek().kind != Token::Kind::end) in_.unexpected("a statement");
    if (!assigns_) fail(in_.where(), "the program assigns to no field");
    return std::move(out_);
  }

  std::vector<Field> declaration() {
    std::vector<Field> declared = fields(false);
    if (in_.peek().kind != Token::Kind::end) in_.unexpected("the end of the declaration");
    return declared;
  }

 private:
  struct Named {
    std::string name;
    Dims components;
    ir::Location where;
  };

  bool declaration_line() override {
    const ir::Location where = in_.where();
    if (in_.at("field") || in_.at("temp")) {
      fields(in_.take().text == "temp");
    } else if (in_.at("param") || at_word("state")) {
      params(in_.take().text == "state");
    } else if (at_word("integrate")) {
      integration(where);
    } else if ((in_.at("forward") || in_.at("backward")) &&
               (in_.peek(1).kind == Token::Kind::number || in_.peek(1).kind == Token::Kind::name ||
                in_.at("-", 1) || in_.at("{", 1))) {
      ordered_block(where);
    } else if (in_.at("const") || in_.at("let")) {
      definition(in_.take().text == "const");
    } else if (in_.accept("ghost")) {
      const auto layers = per_axis<std::int64_t>([&] { return read_.integer(); });
      add(where, [&] { return ghost(layers); });
    } else if (in_.accept("boundary")) {
      boundaries();
    } else if (in_.accept("reduce")) {
      reduction();
    } else if ((in_.at("inject") || in_.at("record")) && in_.at("(", 1)) {
      at_points(where);
    } else if (in_.accept("over")) {
      over_block(where);
    } else {
      return false;
    }
    return true;
  }

  Expr let(const std::string& name, const Expr& value, const ir::Location& where) {
    if (ir::is_literal(value.node())) return value;
    const Let named = build_at(where, [&] { return Let(name, value); });
    add(where, [&] { return Statement(named); });
    return named;
  }

  void reduction() {
    const ir::Location where = in_.where();
    const std::string name = in_.expect_name("a name");
    in_.expect(":");
    const Fold op = fold();
    in_.expect("=");
    const Expr value = read_.expression();
    const Reduction result = build_at(where, [&] { return Reduction(name, op, value); });
    add(where, [&] { return Statement(result); });
    scope_.define(name, result, where);
    reductions_.emplace_back(name, result);
    assigns_ = true;
  }

  /// "inject(u, wavelet, at=sources, scale=m)", "record(trace, u, at=receivers)" or
  /// "record(movie, u, every=4)".
  void at_points(const ir::Location& where) {
    const bool injects = in_.take().text == "inject";
    in_.expect("(");
    std::optional<Field> series;
    if (!injects) series = field();
    if (!injects) in_.expect(",");
    const Expr value = read_.expression();
    if (injects) in_.expect(",");
    if (injects) series = field();
    std::optional<Field> points;
    Expr scale = 1;
    ExpressionParser::Keywords keywords{{"at", [&] { points = field(); }}};
    std::optional<std::int64_t> every;
    if (injects) keywords["scale"] = [&] { scale = read_.expression(); };
    if (!injects) keywords["every"] = [&] { every = read_.integer(); };
    read_.keyword_arguments(keywords);
    if (injects && !points) fail(where, "the points are missing", "name their field, as in at=sources");
    if (every && points) fail(where, "points are recorded in every step; 'every' is for whole snapshots");
    add(where, [&] {
      if (injects) return inject(value, *series, *points, scale);
      return points ? record(*series, value, *points) : record(*series, value, every.value_or(1));
    });
    assigns_ = true;
  }

  void definition(bool constant) {
    const ir::Location where = in_.where();
    const std::string name = in_.expect_name("a name");
    if (!constant && in_.at("(")) return read_.define_function(name, where);
    in_.expect("=");
    Value value = read_.value();
    const Table* table = std::get_if<Table>(&value);
    if (constant) {
      for (const Expr& entry : table != nullptr ? (*table)->values() : std::vector{std::get<Expr>(value)}) {
        only_numbers_(entry.node());
      }
    } else if (table != nullptr) {
      std::vector<Expr> entries;
      for (const Expr& entry : (*table)->values()) entries.push_back(let(name, entry, where));
      value = std::make_shared<const Weights>(Weights::from((*table)->shape(), entries));
    } else {
      value = let(name, std::get<Expr>(value), where);
    }
    scope_.define(name, std::move(value), where);
  }

  std::vector<Named> names() {
    std::vector<Named> result;
    do {
      Named& named = result.emplace_back(Named{.where = in_.where()});
      named.name = in_.expect_name("a name");
      if (in_.accept("(")) named.components = read_.integers(")");
    } while (in_.accept(","));
    return result;
  }

  void shape(FieldOptions& options) {
    if (!in_.accept("[")) in_.unexpected("a rank such as [2D], or a shape such as [20, 30]");
    const std::string_view word = in_.peek().text;
    if (in_.peek().kind != Token::Kind::number || word.starts_with("0x") || (word.back() | 0x20) != 'd') {
      options.shape = read_.integers("]");
      return;
    }
    if (word.size() != 2 || word[0] < '1' || word[0] > '0' + kMaxRank) {
      in_.unexpected(fmt::format("a rank from 1D to {}D", kMaxRank));
    }
    options.rank = in_.take().text[0] - '0';
    in_.expect("]");
  }

  Layout layout() {
    if (in_.accept("c") || in_.accept("aos") || in_.accept("zyxf")) return Layout::c;
    if (in_.accept("soa") || in_.accept("fzyx")) return Layout::soa;
    if (!in_.accept("f")) in_.unexpected("a layout (c, f, soa or aos)");
    return Layout::f;
  }

  Dims axes() {
    Dims result;
    do {
      if (result.size() == kMaxRank)
        fail(in_.where(), fmt::format("too many axes; ranks run up to {}", kMaxRank));
      result.push_back(read_.integer());
    } while (in_.accept(","));
    return result;
  }

  std::vector<Field> fields(bool temp) {
    const std::vector<Named> declared = names();
    if (temp && in_.accept("like")) return temps_like(declared, field());
    if (in_.at("like"))
      fail(in_.where(), "only a temp can be declared like a field", "give this one its type and its rank");
    in_.expect(":");
    FieldOptions options{.temp = temp};
    if (!in_.at("[")) options.type = type();
    shape(options);
    const auto place = [&] {
      if (options.faces.empty() && in_.accept("faces")) options.faces = axes();
      if (options.along.empty() && in_.accept("along")) options.along = axes();
      if (options.within.empty() && in_.accept("within")) options.within = slices();
      if (options.faces.empty() && in_.accept("faces")) options.faces = axes();
    };
    place();
    if (in_.accept("layout")) options.layout = layout();
    if (in_.accept("strides")) {
      in_.expect("(");
      options.strides = read_.integers(")");
    }
    place();
    if (temp && in_.accept("like")) options.like = field().name();
    std::vector<Field> result;
    for (const Named& named : declared) {
      options.components = named.components;
      result.push_back(build_at(named.where, [&] { return Field(named.name, options); }));
      scope_.define(named.name, result.back(), named.where);
      add(named.where, [&] { return declare(result.back()); });
    }
    return result;
  }

  std::vector<Field> temps_like(const std::vector<Named>& declared, const Field& model) {
    std::vector<Field> result;
    for (const Named& named : declared) {
      if (!named.components.empty())
        fail(named.where, fmt::format("'{}' takes its components from '{}'", named.name, model.name()));
      result.push_back(build_at(named.where, [&] { return Field::like(named.name, model); }));
      scope_.define(named.name, result.back(), named.where);
      add(named.where, [&] { return declare(result.back()); });
    }
    return result;
  }

  void params(bool states) {
    const std::vector<Named> declared = names();
    ParamOptions options{.state = states};
    if (in_.accept(":")) options.type = type();
    if (states && in_.at("["))
      fail(in_.where(), "a state is one number, so it has no rank", "an array that lives on is a field");
    if (in_.accept("=")) options.value = read_.expression();
    for (const Named& named : declared) {
      options.shape = named.components;
      const Param param = build_at(named.where, [&] { return Param(named.name, options); });
      scope_.define(named.name, param, named.where);
      add(named.where, [&] { return declare(param); });
    }
  }

  /// "a", or for each axis "a" or "(low, high)".
  template <class T, class Read>
  std::vector<Sides<T>> per_axis(Read read) {
    std::vector<Sides<T>> axes;
    do {
      const bool pair = in_.accept("(");
      axes.emplace_back(read());
      if (pair && in_.accept(",")) axes.back().high = read();
      if (pair) in_.expect(")");
    } while (in_.accept(","));
    return axes;
  }

  Border border() {
    const std::optional<BorderMode> mode = parse_border_mode(in_.peek().text);
    if (!mode)
      in_.unexpected(
          "a border mode (constant, wrap, reflect, symmetric, edge, dirichlet, neumann, robin or none)");
    in_.take();
    if (!Border(*mode).has_value() || !in_.accept("(")) return *mode;
    const ir::Location where = in_.where();
    const std::vector<Expr> values = read_.arguments();
    if (const std::size_t count = mode == BorderMode::robin ? 3 : 1; values.size() != count)
      fail(where, fmt::format("{} takes {}, not {}", name_of(*mode),
                              count == 1 ? "one value" : "three values", values.size()));
    return mode == BorderMode::robin ? Border::robin(values[0], values[1], values[2])
                                     : Border(*mode, values[0]);
  }

  void boundaries() {
    const ir::Location where = in_.where();
    std::vector<Field> bordered{field()};
    while (in_.accept(",")) bordered.push_back(field());
    in_.expect(":");
    const auto borders = per_axis<Border>([&] { return border(); });
    for (const Field& each : bordered) add(where, [&] { return boundary(each, borders); });
  }

  /// Keeps the minus sign of `-n` where n is a constant 0.
  Expr bound() {
    const bool minus = in_.at("-");
    Expr read = read_.expression();
    if (!minus || ir::counts_from_end(read) || read.number().value_or(0) != 0) return read;
    return Expr(ir::make_op(ir::Op::neg, {(-read).node()}));
  }

  Slice slice() {
    Slice result;
    if (!in_.at(":")) result.start = bound();
    result.plane = !in_.accept(":");
    if (result.plane) return result;
    const auto given = [&] { return !in_.at(":") && !in_.at(",") && !in_.at("]"); };
    if (given()) result.stop = bound();
    if (in_.accept(":") && given()) result.step = read_.integer();
    return result;
  }

  std::vector<Slice> slices() {
    in_.expect("[");
    std::vector<Slice> result{slice()};
    while (in_.accept(",")) result.push_back(slice());
    in_.expect("]");
    return result;
  }

  void over_block(const ir::Location& where) {
    Region region;
    if (in_.at("[")) {
      region.slices = slices();
      if (in_.accept("parity")) region.parity = read_.small_integer();
    } else {
      region.cells = field();
    }
    const std::vector<Statement> body = block(where);
    add(where, [&] { return over(region, body); });
  }

  void ordered_block(const ir::Location& where) {
    const bool down = in_.take().text == "backward";
    if (in_.at("{")) in_.unexpected("the axis, as in 'forward 2 { ... }'");
    const int axis = read_.small_integer();
    const std::vector<Statement> body = block(where);
    add(where, [&] { return down ? backward(axis, body) : forward(axis, body); });
  }

  void integration(const ir::Location& where) {
    in_.take();
    const std::optional<Method> method = parse_method(in_.peek().text);
    if (!method) in_.unexpected("a method (euler, heun, ssprk3 or rk4)");
    in_.take();
    in_.expect("by");
    const Expr dt = read_.expression();
    const std::vector<Statement> body = block(where);
    add(where, [&] { return integrate(*method, dt, body); });
  }

  std::vector<Statement> block(const ir::Location& where) {
    const std::size_t outer = reductions_.size();
    std::vector<Statement> body = braces();
    for (const auto& [name, result] : std::span(reductions_).subspan(outer))
      scope_.define(name, result, where);
    return body;
  }

  /// Their names outlast the block that they stand in.
  std::vector<std::pair<std::string, Expr>> reductions_;
  ir::Rewriter only_numbers_{[](const ir::NodeRef& node, const std::vector<ir::NodeRef>&) {
    if (node->let || node->array || node->op == ir::Op::uniform || node->op == ir::Op::normal ||
        (node->args.empty() && !node->number)) {
      fail(node->where, "a const must be known at compile time", "name this value with let");
    }
    return node;
  }};
};

}  // namespace
}  // namespace language

Program Program::parse(std::string_view text, std::string_view file) {
  if (const std::string_view line = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
      line.ends_with(".stencil") && line.find_first_of("\n#") == std::string_view::npos) {
    ir::fail({}, "this looks like a file's name, not a program's text",
             "read the file with load_program in C++, or Program.load in Python; in C and Fortran, read it "
             "yourself and pass its contents");
  }
  std::string_view stem = file.substr(file.rfind('/') + 1);
  stem = stem.substr(0, stem.rfind('.'));
  return {language::Parser(text, file).program(), std::string(stem.empty() ? "kernel" : stem)};
}

std::vector<Field> fields(std::string_view declaration) {
  return language::Parser(declaration, "fields").declaration();
}

}  // namespace stencilc
