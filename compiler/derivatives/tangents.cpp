// Forward mode. It runs before the forms that are linear are written out, since their changes have the same
// form:
//
//   next u = u + m * laplacian(u)   =>   next u'dot = u'dot + m'dot * laplacian(u) + m * laplacian(u'dot)
#include <fmt/format.h>

#include "builders/build.hpp"
#include "builders/complex.hpp"
#include "derivatives/activity.hpp"
#include "derivatives/derivatives.hpp"
#include "derivatives/rules.hpp"
#include "passes/canonical.hpp"

namespace stencilc::derivatives {
namespace {

using ir::NodeRef;
using ir::Op;

class TangentWriter {
 public:
  TangentWriter(ir::Program& program, const std::vector<std::string>& wrt)
      : program_(program), active_(program, wrt) {}

  void run() {
    for (const ir::ParamRef& param : std::vector(program_.params)) {
      if (!active_.has(*param)) continue;
      ir::ParamDecl own = *param;
      own.name = tangent_name(own.name);
      if (own.options.shape.empty() || (own.holds_pairs && own.options.shape.size() == 1))
        own.options.value = Expr(0);
      params_[param->name] =
          program_.params.emplace_back(std::make_shared<const ir::ParamDecl>(std::move(own)));
    }
    const std::vector<ir::ProgramField> fields = program_.fields;
    for (const ir::ProgramField& field : fields) {
      if (active_.has(*field.decl)) declare(field);
    }
    std::vector<ir::LetPlace> lets;
    for (const ir::LetPlace& let : program_.lets) {
      lets.push_back(let);
      if (active_.has(let.let)) lets.emplace_back(let).let = tangent_(let.let);
    }
    program_.lets = std::move(lets);
    passes::expand_lines(
        program_, [&](const ir::Assignment& line, std::vector<ir::Assignment>& out) { write(line, out); });
  }

 private:
  ir::FieldRef tangent_of(const ir::FieldRef& field) {
    ir::FieldRef& known = fields_[field->name];
    if (known) return known;
    ir::FieldDecl own = *program_.field(field->name).decl;
    own.name = tangent_name(own.name);
    own.options.type = unpacked_type(own.options.type);
    if (own.result) own.result = tangent_of(own.result);
    if (own.fold) own.fold = Fold::sum;
    if (own.state) own.state = params_.at(own.state->name);
    if (!own.next_of.empty() && active_.has(*program_.field(own.next_of).decl))
      own.next_of = tangent_name(own.next_of);
    // It must have the same cells and ghost layers, even if it never meets the field.
    const bool plain = own.options.like.empty() && own.next_of.empty() && !own.fold && !own.is_result;
    if (!own.options.temp || plain) own.options.like = field->name;
    if (own.is_wall && active_.has(*program_.field(own.options.like).decl))
      own.options.like = tangent_name(own.options.like);
    return known = std::make_shared<const ir::FieldDecl>(std::move(own));
  }

  void declare(ir::ProgramField field) {
    for (Sides<Border>& sides : field.borders) {
      for (Border* border : {&sides.low, &sides.high}) {
        if (std::ranges::any_of(border->weights,
                                [&](const Expr& weight) { return active_.has(weight.node()); }))
          refuse(field.where,
                 fmt::format("the first two values of the robin wall of '{}'", field.decl->name));
        const NodeRef& value = border->value.node();
        border->value = Expr(ir::is_pair(value)
                                 ? ir::with_args(value, {tangent_(value->args[0]), tangent_(value->args[1])})
                                 : tangent_(value));
      }
    }
    field.decl = tangent_of(field.decl);
    program_.fields.push_back(std::move(field));
  }

  /// The tangent of a value, made to read all that the value reads. It is for statements whose reads decide
  /// their cells.
  NodeRef on_cells_of(const NodeRef& value) {
    return select(Expr(value) != Expr(value), Expr(value), Expr(tangent_(value))).node();
  }

  NodeRef rule(const NodeRef& node, const std::vector<NodeRef>& changes) {
    ir::Node own = *node;
    if (node->field) own.field = tangent_of(node->field);
    if (node->array) own.array = tangent_of(node->array);
    if (node->param) own.param = params_.at(node->param->name);
    if (node->local) own.local = tangent_of(node->local);
    if (node->field || node->array || node->param || node->local) return ir::share(std::move(own));
    if (node->let) {
      NodeRef& let = lets_[node->let.get()];
      return let ? let : let = ir::make_let(node->let->name, changes[0]);
    }
    if (node->op == Op::select) return ir::with_args(node, {node->args[0], changes[1], changes[2]});
    if (node->op == Op::shift || node->op == Op::cast || node->is_elsewhere()) {
      if (own.type) own.type = unpacked_type(*own.type);
      own.args[0] = node->is_elsewhere() ? on_cells_of(node->args[0]) : changes[0];
      return ir::share(std::move(own));
    }
    Expr total = 0;
    if (node->op == Op::sum) {
      std::vector<NodeRef> by_weights = changes;
      by_weights.back() = node->args.back();
      own.args.back() = changes.back();
      return (Expr(ir::share(std::move(own))) + Expr(ir::with_args(node, std::move(by_weights)))).node();
    }
    for (std::size_t i = 0; i < changes.size(); ++i) {
      if (!carries(*node, i) || !active_.has(node->args[i])) continue;
      const Slope slope =
          slope_of(node->op, i, [&](int which) { return Expr(which < 0 ? node : node->args[which]); });
      const Expr change(changes[i]);
      // A tangent of 0 must give 0, even where the slope is infinite.
      const Expr term =
          is_singular(node->op) ? select(change == 0, 0, slope.factor * change) : slope.factor * change;
      total = total + (slope.when ? select(*slope.when, term, 0) : term);
    }
    return total.node();
  }

  ir::LocalRef tangent_of(const ir::LocalRef& local) {
    ir::LocalRef& known = locals_[local.get()];
    return known ? known : known = std::make_shared<const ir::LocalDecl>(*local);
  }

  void write(std::vector<ir::Action>& actions) {
    std::vector<ir::Action> out;
    for (ir::Action& action : actions) {
      write(action.body);
      write(action.otherwise);
      if (action.target && !action.is_loop() && active_.has(action.target)) {
        ir::Action& own = out.emplace_back(action);
        own.target = tangent_(action.target);
        // A var takes its type from its first value.
        const bool declares = action.kind == ir::Action::Kind::define && action.target->local;
        own.values = {!declares                  ? tangent_(action.values[0])
                      : action.values[0]->number ? Expr(0.0).node()
                                                 : on_cells_of(action.values[0])};
      }
      out.push_back(std::move(action));
    }
    actions = std::move(out);
  }

  ir::FieldRef add(ir::FieldDecl decl, const ir::Location& where) {
    const std::vector<Sides<Border>> none(decl.options.rank);
    return program_.fields
        .emplace_back(ir::ProgramField{std::make_shared<const ir::FieldDecl>(std::move(decl)), none, where})
        .decl;
  }

  /// Gives a reduction's cells a temp, since a statement that reads a result would compute them in f64.
  Expr held_cells(const ir::Assignment& line, std::vector<ir::Assignment>& out) {
    ir::FieldDecl cells{fmt::format("'cells{}", program_.fields.size()), line.field->options};
    for (int axis = 0; axis < cells.options.rank; ++axis) {
      const auto agrees = [&](const NodeRef& node) {
        return !node->field || ir::is_profile(*node->field) ||
               program_.field(node->field->name).extra_faces()[axis] != 0;
      };
      if (std::ranges::all_of(ir::at_one_cell({line.value}), agrees)) cells.options.faces.push_back(axis);
    }
    out.push_back({.field = add(std::move(cells), line.where), .value = line.value, .where = line.where});
    return Field(out.back().field);
  }

  Expr reduce_beside(const ir::Assignment& line, Fold fold, const Expr& value,
                     std::vector<ir::Assignment>& out) {
    const Reduction reduction("part", fold, value);
    ir::FieldDecl result = *reduction.node()->array;
    result.name = fmt::format("'part{}", program_.fields.size());
    ir::FieldDecl cells{"'" + result.name, line.field->options, fold};
    cells.options.type = result.options.type;
    cells.result = add(std::move(result), line.where);
    out.push_back(
        {.field = add(cells, line.where), .value = value.node(), .region = line.region, .where = line.where});
    return Expr(ir::share({.op = Op::gather, .args = {Expr(0).node()}, .array = cells.result}));
  }

  void write_points(ir::Assignment own, const ir::Assignment& line, std::vector<ir::Assignment>& out) {
    if (!line.points->injects) {
      own.points->series = own.field;
      return out.push_back(std::move(own));
    }
    own.points->grid = own.field;
    if (active_.has(line.value)) out.push_back(own);
    if (!active_.has(*line.points->series)) return;
    own.points->series = tangent_of(line.points->series);
    own.value = line.value;
    out.push_back(std::move(own));
  }

  void write(const ir::Assignment& line, std::vector<ir::Assignment>& out) {
    ir::Assignment own = line;
    if (line.block) {
      write(own.block->actions);
      return out.push_back(std::move(own));
    }
    if (active_.has(*line.field)) {
      if (line.scan && line.scan->op != Fold::sum)
        refuse(line.where, fmt::format("a scan by {}", name_of(line.scan->op)));
      own.field = tangent_of(line.field);
      const bool covers_all_it_can = line.order || line.snapshot || line.field->fold || staggered_;
      own.value = covers_all_it_can && !line.points ? on_cells_of(line.value) : tangent_(line.value);
      // Points need a grid, and so does a strip, although the tangent may be that of a parameter alone.
      if (line.points ? !line.points->injects && ir::rank_of(own.value) == 0 : ir::is_strip(*line.field))
        own.value = on_cells_of(line.value);
      if (line.snapshot) own.snapshot->movie = own.field;
      if (line.field->fold && line.field->fold != Fold::sum) {
        const Expr share =
            share_in(*line.field->fold, held_cells(line, out),
                     [&](Fold fold, const Expr& value) { return reduce_beside(line, fold, value, out); });
        own.value = select(share == 0, 0, share * Expr(own.value)).node();
      }
      line.points ? write_points(std::move(own), line, out) : out.push_back(std::move(own));
    }
    out.push_back(line);
  }

  ir::Program& program_;
  const Activity active_;
  const bool staggered_ = std::ranges::any_of(
      program_.fields, [](const ir::ProgramField& field) { return !field.decl->options.faces.empty(); });
  std::map<std::string, ir::FieldRef> fields_;
  std::map<std::string, ir::ParamRef> params_;
  std::map<const ir::LocalDecl*, ir::LocalRef> locals_;
  std::map<const ir::LetDecl*, NodeRef> lets_;
  ir::Rewriter tangent_{
      [this](const NodeRef& node, const std::vector<NodeRef>& changes) { return rule(node, changes); },
      [this](const NodeRef& node) { return active_.has(node) ? nullptr : Expr(0).node(); }};
};

}  // namespace

std::string tangent_name(std::string name) {
  const std::size_t dot = std::min(name.find('.'), name.size());
  return name.insert(dot, "'dot");
}

ir::Program with_tangents(const ir::Program& written, const std::vector<std::string>& wrt, Math math) {
  check_wrt(written, wrt);
  ir::Program program = written;
  for (const passes::Pass& pass : passes::canonical_passes()) {
    pass.run(program, math);
    if (pass.run == passes::pairs) TangentWriter(program, wrt).run();
  }
  return program;
}

}  // namespace stencilc::derivatives
