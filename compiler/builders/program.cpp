#include <fmt/format.h>

#include "builders/build.hpp"
#include "ir/limits.hpp"
#include "ir/program.hpp"
#include "ir/walk.hpp"
#include "passes/canonical.hpp"

namespace stencilc {
namespace {

using ir::fail;
using ir::Line;

template <class What>
Statement statement(What what) {
  return Statement(std::make_shared<const Line>(Line{std::move(what), {}}));
}

Statement store(ir::Update update, const Expr& target, const Expr& value) {
  const ir::Node& node = *target.node();
  if (node.op != ir::Op::access) fail({}, "only a field, or a component of one, can be assigned to");
  const ir::FieldDecl& field = *node.field;
  if (node.offset != Dims::filled(field.options.rank, 0)) {
    fail({}, fmt::format("'{}' is written at an offset", field.name),
         "write the cell itself, and move the reads the other way");
  }
  if (node.component.size() != field.options.components.size()) {
    fail({}, fmt::format("'{}' has components; say which one is written", field.name));
  }
  if (update == ir::Update::next && field.options.temp) {
    fail({}, fmt::format("the temp '{}' lives for one step, so it has no next value", field.name),
         "declare it as a field");
  }
  return statement(ir::Assignment{update, node.field, node.component, value.node()});
}

bool same(const ParamOptions& a, const ParamOptions& b) {
  const auto text = [](const ParamOptions& options) {
    return options.value ? to_string(*options.value) : "";
  };
  return a.type == b.type && a.shape == b.shape && text(a) == text(b);
}

/// Flattens statements into a program, and collects what they use.
class Assembler {
 public:
  explicit Assembler(ir::Program& program) : program_(program) {}

  void add(const std::vector<Statement>& statements) {
    for (const Statement& line : statements) {
      where_ = line.line().where;
      std::visit([this](const auto& what) { this->add(what); }, line.line().what);
    }
  }

 private:
  void add(ir::Assignment assignment) {
    if (program_.assignments.size() == limits::kAssignments) {
      fail(where_, fmt::format("the program has more than {} assignments", limits::kAssignments));
    }
    use(assignment.value);
    use(assignment.field);
    assignment.region = region_;
    assignment.where = where_;
    if (region_) check_rank(*region_, *assignment.field);
    program_.assignments.push_back(std::move(assignment));
  }

  void check_rank(const Region& region, const ir::FieldDecl& field) const {
    const std::int64_t axes =
        region.cells ? region.cells->options().components.product() : std::ssize(region.slices);
    if (axes != field.options.rank) {
      fail(where_,
           fmt::format("'{}' is {}D, but its region has {} axes", field.name, field.options.rank, axes));
    }
  }

  void add(const Line::Over& over) {
    if (region_) fail(where_, "an 'over' block cannot stand inside another");
    region_ = over.region;
    for (const Slice& slice : region_->slices) {
      if (slice.start) use(slice.start->node());
      if (slice.stop) use(slice.stop->node());
    }
    if (region_->cells) use(region_->cells->node());
    add(over.body);
    region_ = nullptr;
  }

  void add(const Line::Ghost& ghost) {
    if (region_) fail(where_, "'ghost' is for the whole program and cannot stand in an 'over' block");
    if (!program_.ghost.empty()) fail(where_, "the ghost layers are given twice");
    program_.ghost = ghost.layers;
    program_.ghost_where = where_;
  }

  void add(const Line::Boundary& boundary) {
    if (region_) fail(where_, "'boundary' is for the whole program and cannot stand in an 'over' block");
    if (!bordered_.insert(boundary.field->name).second) {
      fail(where_, fmt::format("the boundary of '{}' is given twice", boundary.field->name));
    }
    use(boundary.field).borders = boundary.borders;
    for (const Sides<Border>& sides : boundary.borders) {
      use(sides.low.value.node());
      use(sides.high.value.node());
    }
  }

  void add(const Line::Declare& declare) {
    use(declare.node);
    if (!declare.node->let) return;
    if (!listed_.insert(declare.node->let.get()).second) {
      fail(where_, fmt::format("the let '{}' is listed twice", declare.node->let->name));
    }
    program_.lets.push_back({declare.node, program_.assignments.size()});
  }

  void use(const ir::NodeRef& root) { collect_(root); }

  ir::ProgramField& use(const ir::FieldRef& field) {
    for (ir::ProgramField& known : program_.fields) {
      if (known.decl->name != field->name) continue;
      if (known.decl != field && known.decl->options != field->options) clash(field->name);
      return known;
    }
    if (!names_.insert(field->name).second) clash(field->name);
    if (program_.fields.size() == limits::kFields) {
      fail(where_, fmt::format("the program has more than {} fields", limits::kFields));
    }
    return program_.fields.emplace_back(
        ir::ProgramField{field, std::vector<Sides<Border>>(field->options.rank), where_});
  }

  void use(const ir::ParamRef& param) {
    if (const auto [known, fresh] = params_.emplace(param->name, param); !fresh) {
      if (known->second != param && !same(known->second->options, param->options)) clash(param->name);
      return;
    }
    if (!names_.insert(param->name).second) clash(param->name);
    program_.params.push_back(param);
  }

  [[noreturn]] void clash(const std::string& name) const {
    fail(where_, fmt::format("two different things are named '{}'", name));
  }

  ir::Program& program_;
  ir::Location where_;
  std::shared_ptr<const Region> region_;
  std::unordered_set<std::string> names_;
  std::unordered_set<std::string> bordered_;
  std::unordered_map<std::string, ir::ParamRef> params_;
  std::unordered_set<const ir::LetDecl*> listed_;
  ir::Rewriter collect_{[this](const ir::NodeRef& node, const std::vector<ir::NodeRef>&) {
    if (node->field) use(node->field);
    if (node->param) use(node->param);
    return node;
  }};
};

void check_bound(const Expr& bound) {
  using enum ir::Op;
  for (const ir::NodeRef& node : ir::post_order(bound.node())) {
    bool whole = std::ranges::count(std::array{neg, add, sub, mul, floor_div, mod, min, max}, node->op) > 0;
    if (node->number) whole = node->number->integral() && node->number->to_int();
    if (node->param) {
      const ParamOptions& options = node->param->options;
      whole = is_integer(options.type.value_or(Type::f64)) && node->component.size() == options.shape.size();
    }
    if (!whole) {
      fail({}, fmt::format("'{}' cannot bound a region", to_string(bound)),
           "use whole numbers and parameters of an integer type, as in 'param n: i32'");
    }
  }
}

}  // namespace

Statement ir::located(const Statement& statement, const Location& where) {
  return Statement(std::make_shared<const Line>(Line{statement.line().what, where}));
}

Statement assign(const Expr& target, const Expr& value) { return store(ir::Update::plain, target, value); }
Statement next(const Expr& target, const Expr& value) { return store(ir::Update::next, target, value); }

Statement over(Region region, std::vector<Statement> body) {
  if (region.cells) {
    const FieldOptions& list = region.cells->options();
    if (list.rank != 1 || !is_integer(list.type) || list.components.size() > 1 || list.temp) {
      fail({}, fmt::format("'{}' cannot be a list of cells", region.cells->name()),
           "a list is a 1D integer field with one component for each axis, as in 'field cells(2): i32[1D]'");
    }
    if (!region.slices.empty() || region.parity) fail({}, "a list of cells takes no slices and no parity");
  }
  if (region.parity && *region.parity != 0 && *region.parity != 1) {
    fail({}, fmt::format("the parity is {}, but must be 0 or 1", *region.parity));
  }
  for (const Slice& slice : region.slices) {
    if (slice.step < 1 || slice.step > std::int64_t{1} << 46) {
      fail({}, fmt::format("a slice's step must be from 1 to 2^46, not {}", slice.step));
    }
    if (slice.plane && !slice.start) fail({}, "a plane needs its position");
    if (slice.start) check_bound(*slice.start);
    if (slice.stop) check_bound(*slice.stop);
  }
  return statement(Line::Over{std::make_shared<const Region>(std::move(region)), std::move(body)});
}

Statement ghost(std::vector<Sides<std::int64_t>> layers) {
  if (layers.empty()) fail({}, "'ghost' needs a number of layers");
  for (const Sides<std::int64_t>& sides : layers) {
    for (const std::int64_t count : {sides.low, sides.high}) {
      if (count < 0 || count > limits::kOffset) {
        fail({},
             fmt::format("there cannot be {} ghost layers; the range is 0 to {}", count, limits::kOffset));
      }
    }
  }
  return statement(Line::Ghost{std::move(layers)});
}

Statement ghost(std::int64_t layers) { return ghost(std::vector<Sides<std::int64_t>>{layers}); }

Statement boundary(const Field& field, std::vector<Sides<Border>> borders) {
  const FieldOptions& options = field.options();
  if (borders.size() == 1) borders.resize(options.rank, Sides<Border>(borders[0]));
  if (std::ssize(borders) != options.rank) {
    fail({}, fmt::format("'{}' is {}D, so it takes 1 or {} borders, not {}", field.name(), options.rank,
                         options.rank, borders.size()));
  }
  for (const Sides<Border>& sides : borders) {
    for (const Border& border : {sides.low, sides.high}) {
      const ir::Node& value = *border.value.node();
      if (!value.number && !(value.param && value.param->options.shape.empty())) {
        fail({}, "a constant border is a number or a scalar parameter");
      }
      const bool fits =
          value.number ? value.number->fits(options.type) : value.param->options.type == options.type;
      if (!is_float(options.type) && !fits) {
        fail({}, fmt::format("'{}' is {}, so its border cannot be {}", field.name(), name_of(options.type),
                             to_string(border.value)));
      }
    }
  }
  return statement(Line::Boundary{field.node()->field, std::move(borders)});
}

Statement boundary(const Field& field, const Border& border) {
  return boundary(field, std::vector<Sides<Border>>{border});
}

Statement declare(const Field& field) { return statement(Line::Declare{field.node()}); }
Statement declare(const Param& param) { return statement(Line::Declare{param.node()}); }

Let::Let(std::string name, const Expr& value)
    : Expr(ir::share({.op = ir::Op::let,
                      .args = {value.node()},
                      .let = std::make_shared<ir::LetDecl>(ir::LetDecl{std::move(name)})})) {
  ir::check_name(node()->let->name);
}

Let::operator Statement() const { return statement(Line::Declare{node()}); }

Program::Program(const std::vector<Statement>& statements, std::string name) {
  auto program = std::make_shared<ir::Program>();
  program->name = std::move(name);
  Assembler(*program).add(statements);
  passes::check(*program);
  ir_ = std::move(program);
}

const std::string& Program::name() const { return ir_->name; }

std::vector<Field> Program::fields() const {
  std::vector<Field> result;
  for (const ir::ProgramField& field : ir_->fields) {
    if (!field.decl->options.temp) result.emplace_back(field.decl->name, field.decl->options);
  }
  return result;
}

std::vector<Param> Program::params() const {
  std::vector<Param> result;
  result.reserve(ir_->params.size());
  for (const ir::ParamRef& param : ir_->params) result.emplace_back(param->name, param->options);
  return result;
}

bool Program::reads(std::string_view field) const { return passes::reads_initial(*ir_, field); }

bool Program::writes(std::string_view field) const {
  return std::ranges::any_of(ir_->assignments, [&](const auto& line) { return line.field->name == field; });
}

bool Program::is_exact() const {
  std::vector<ir::NodeRef> values;
  for (const ir::Assignment& line : passes::canonical(*ir_, Math::exact).assignments)
    values.push_back(line.value);
  return std::ranges::none_of(ir::post_order(values), [](const ir::NodeRef& node) {
    return ir::info(node->op).op_class == ir::OpClass::transcendental;
  });
}

std::string Program::text() const { return ir::print(*ir_); }

}  // namespace stencilc
