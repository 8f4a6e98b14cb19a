// Flattens the statements that the builders make into a program as written.
#include <fmt/format.h>

#include <set>

#include "builders/build.hpp"
#include "ir/limits.hpp"
#include "ir/program.hpp"
#include "ir/walk.hpp"

namespace stencilc {
namespace {

using ir::Clause;
using ir::fail;

bool same(const ParamOptions& a, const ParamOptions& b) {
  const auto text = [](const ParamOptions& options) {
    return options.value ? to_string(*options.value) : "";
  };
  return a.type == b.type && a.shape == b.shape && a.state == b.state && text(a) == text(b);
}

/// Flattens statements into a program, and collects what they use.
class Assembler {
 public:
  explicit Assembler(ir::Program& program) : program_(program) {}

  void add(const std::vector<Statement>& statements) {
    for (const Statement& line : statements) {
      where_ = line.clause().where;
      std::visit([this](const auto& what) { this->add(what); }, line.clause().what);
    }
  }

  /// Checks what only the whole program tells.
  void finish() const {
    for (const ir::ProgramField& field : program_.fields) {
      const std::string& model = field.decl->options.like;
      if (model.empty()) continue;
      const auto known =
          std::ranges::find(program_.fields, model, [](const auto& own) { return own.decl->name; });
      if (known == program_.fields.end() || &*known == &field)
        fail(field.where,
             fmt::format("the temp '{}' is like '{}', which the program lacks", field.decl->name, model));
    }
  }

 private:
  void add(const Clause::Ordered& block) {
    refuse_in_block("'forward' or 'backward'");
    refuse_in_order("another such block");
    order_ = std::make_shared<ir::Order>(block.order);
    add(block.body);
    for (const auto& let : program_.lets) {
      if (let.order == order_) out_of_scope_.insert(let.let->let.get());
    }
    order_ = nullptr;
  }

  void add(const Clause::Integrate& block) {
    refuse_in_block("'integrate'");
    refuse_in_order("'integrate'");
    refuse_in_integration("another 'integrate'");
    const ir::Location where = where_;
    const auto first = std::ssize(program_.assignments);
    use(block.integration.dt);
    integration_ = std::make_shared<const ir::Integration>(block.integration);
    with_rate_.clear();
    add(block.body);
    integration_ = nullptr;
    if (std::count_if(program_.assignments.begin() + first, program_.assignments.end(),
                      [](const ir::Assignment& line) { return line.update == ir::Update::rate; }) == 0)
      fail(where, "this block gives nothing a rate", "write 'rate u = ...' in it");
  }

  void refuse_in_order(std::string_view what) const {
    if (order_) fail(where_, fmt::format("{} cannot stand in a 'forward' or 'backward' block", what));
  }

  void refuse_in_integration(std::string_view what) const {
    if (integration_)
      fail(where_,
           fmt::format("{} cannot stand in an 'integrate' block, which runs once for each stage", what));
  }

  /// Throws unless the blocks that are open can hold it.
  void check_place(const ir::Assignment& line) const {
    const bool is_state = line.field->state != nullptr;
    if (is_state) refuse_in_block("an assignment to a state");
    if (is_state && region_) fail(where_, "a state has no cells, so it cannot be assigned to in 'over'");
    if (line.update == ir::Update::rate) refuse_in_block("'rate'");
    if (line.update == ir::Update::rate && !integration_)
      fail(where_, "'rate' needs an 'integrate' block", "put it inside 'integrate rk4 by dt { ... }'");
    if (line.update == ir::Update::next) refuse_in_integration("'next'");
    if (line.points || line.snapshot) refuse_in_integration("inject or record");
    if (!order_) return;
    if (is_state) refuse_in_order("an assignment to a state");
    if (line.points || line.snapshot) refuse_in_order("inject or record");
    if (line.scan) refuse_in_order("a scan");
    if (line.field->fold) refuse_in_order("'reduce'");
    if (!line.offset.empty()) refuse_in_order("a write at an offset");
    if (region_ && region_->cells) refuse_in_order("a list of cells");
    const int rank = line.field->options.rank;
    order_->axis = ir::from_front(order_->axis, rank);
    if (order_->axis < 0 || order_->axis >= rank)
      fail(where_, fmt::format("'{}' is {}D, so it has no axis {}", line.field->name, rank, order_->axis));
    const ir::Assignment* const last = program_.assignments.empty() ? nullptr : &program_.assignments.back();
    if (last != nullptr && last->order == order_ && last->field->options.rank != rank)
      fail(where_, fmt::format("'{}' is {}D, but the block's other fields are {}D", line.field->name, rank,
                               last->field->options.rank));
  }

  void add(const Clause::Each& each) {
    if (region_ || actions_ != nullptr) fail(where_, "'each' cannot stand inside 'over' or another 'each'");
    refuse_in_order("'each'");
    const ir::Location where = where_;
    for (const Range& range : each.ranges) {
      use(range.first.node());
      use(range.stop.node());
    }
    ir::Block block{nested(each.body)};
    if (each.like) block.aligned.push_back(each.like);
    where_ = where;
    append(program_.make_block(std::move(block), each.ranges, where));
  }

  std::vector<ir::Action> nested(const std::vector<Statement>& statements) {
    if (++depth_ > limits::kNesting)
      fail(where_, fmt::format("this is nested more than {} deep", limits::kNesting));
    std::vector<ir::Action> actions;
    std::vector<ir::Action>* const outer = std::exchange(actions_, &actions);
    add(statements);
    actions_ = outer;
    --depth_;
    return actions;
  }

  void add(const Clause::Control& control) {
    if (actions_ == nullptr) {
      fail(where_,
           "vars, branches, run-time loops, atomics and stores at computed indices need an 'each' block",
           "put it inside 'each i, j in u { ... }'; to choose between values, use select");
    }
    if (++action_count_ > limits::kActions)
      fail(where_, fmt::format("the program's blocks have more than {} statements", limits::kActions));
    ir::Action action = control.action;
    action.where = where_;
    if (action.kind == ir::Action::Kind::leave && loops_ == 0)
      fail(where_, "'break' stands outside any loop");
    for (const ir::NodeRef& value : action.values) use(value);
    if (action.target) use(action.target);
    loops_ += action.is_loop() ? 1 : 0;
    action.body = nested(control.body);
    loops_ -= action.is_loop() ? 1 : 0;
    action.otherwise = nested(control.otherwise);
    actions_->push_back(std::move(action));
  }

  void refuse_in_block(std::string_view what) const {
    if (actions_ != nullptr) fail(where_, fmt::format("{} cannot stand in an 'each' block", what));
  }

  void add(ir::Assignment assignment) {
    check_place(assignment);
    if (assignment.scan && region_)
      fail(where_, "a scan covers its whole array, so it cannot stand in 'over'");
    if (assignment.scan) refuse_in_block("a scan");
    if (assignment.field->fold) refuse_in_block("'reduce'");
    if (assignment.points) {
      refuse_in_block("inject or record");
      if (region_) fail(where_, "inject and record have points of their own, and cannot stand in 'over'");
      use(assignment.points->positions);
      use(assignment.points->series);
    }
    if (assignment.snapshot) {
      refuse_in_block("record");
      if (region_) fail(where_, "a snapshot covers the whole grid, so it cannot stand in 'over'");
    }
    if (const ir::FieldRef& result = assignment.field->result) {
      if (names_.contains(assignment.field->name))
        fail(where_, fmt::format("there are two reductions named '{}'", result->name));
      use(result);
    }
    if (assignment.update == ir::Update::next) refuse_in_block("'next'");
    if (actions_ != nullptr && !assignment.offset.empty()) {
      fail(where_, fmt::format("'{}' is written at an offset in an 'each' block", assignment.field->name),
           fmt::format("give the coordinates, with {}.at(...)", assignment.field->name));
    }
    if (actions_ != nullptr) {
      const ir::NodeRef cell = ir::share({.op = ir::Op::access,
                                          .field = assignment.field,
                                          .offset = Dims::filled(assignment.field->options.rank, 0),
                                          .component = assignment.component,
                                          .where = where_});
      add(Clause::Control{{ir::Action::Kind::store, cell, {assignment.value}}});
      return;
    }
    use(assignment.value);
    use(assignment.field);
    if (assignment.field->state) use(assignment.field->state);
    const std::pair component(assignment.field->name, assignment.component);
    if (assignment.update == ir::Update::next && with_next_.insert(component).second)
      assignment.compound = false;
    // A first `rate u += x` has no earlier rate to add to, so it means `rate u = x`.
    if (assignment.update == ir::Update::rate && with_rate_.insert(component).second &&
        std::exchange(assignment.compound, false))
      assignment.value = ir::NodeRef(assignment.value->args[1]);
    assignment.region = region_;
    assignment.where = where_;
    if (region_) check_rank(*region_, *assignment.field);
    append(std::move(assignment));
  }

  void append(ir::Assignment assignment) {
    if (program_.assignments.size() == limits::kAssignments) {
      fail(where_, fmt::format("the program has more than {} assignments", limits::kAssignments));
    }
    assignment.order = order_;
    assignment.integration = integration_;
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

  void add(const Clause::Over& over) {
    refuse_in_block("'over'");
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

  void add(const Clause::Ghost& ghost) {
    refuse_in_block("'ghost'");
    if (region_) fail(where_, "'ghost' is for the whole program and cannot stand in an 'over' block");
    if (!program_.ghost.empty()) fail(where_, "the ghost layers are given twice");
    program_.ghost = ghost.layers;
    program_.ghost_where = where_;
  }

  void add(const Clause::Boundary& boundary) {
    refuse_in_block("'boundary'");
    if (region_) fail(where_, "'boundary' is for the whole program and cannot stand in an 'over' block");
    if (!bordered_.insert(boundary.field->name).second) {
      fail(where_, fmt::format("the boundary of '{}' is given twice", boundary.field->name));
    }
    use(boundary.field).borders = boundary.borders;
    for (const Sides<Border>& sides : boundary.borders) {
      for (const Border& border : {sides.low, sides.high}) {
        for (const Expr& weight : border.weights) use(weight.node());
        use(border.value.node());
      }
    }
  }

  void add(const Clause::Declare& declare) {
    use(declare.node);
    if (!declare.node->let) return;
    if (!listed_.insert(declare.node->let.get()).second) {
      fail(where_, fmt::format("the let '{}' is listed twice", declare.node->let->name));
    }
    if (actions_ != nullptr) {
      add(Clause::Control{{ir::Action::Kind::define, declare.node, {declare.node->args[0]}}});
    } else {
      program_.lets.push_back({declare.node, program_.assignments.size(), order_, integration_});
    }
  }

  void use(const ir::NodeRef& root) {
    collect_(root);
    if (out_of_scope_.empty()) return;
    for (const ir::NodeRef& node : ir::post_order(root)) {
      if (!out_of_scope_.contains(node->let.get())) continue;
      fail(where_, fmt::format("the let '{}' ends with its 'forward' or 'backward' block", node->let->name),
           "to keep its values, store them in a temp");
    }
  }

  ir::ProgramField& use(const ir::FieldRef& field) {
    for (ir::ProgramField& known : program_.fields) {
      if (known.decl->name != field->name) continue;
      if (known.decl != field &&
          (known.decl->options != field->options || (field->is_result && !field->state)))
        clash(field->name);
      return known;
    }
    if (!names_.insert(field->name).second) clash(field->name);
    for (const ir::NodeRef& node : ir::bounds_of(field->options.within)) {
      if (node->param) use(node->param);
    }
    const bool temp = field->options.temp;
    const std::size_t most = temp ? limits::kTemps : limits::kFields;
    if (++(temp ? temp_count_ : field_count_) > most)
      fail(where_, fmt::format("the program has more than {} {}", most, temp ? "temps" : "fields"));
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
  std::shared_ptr<ir::Order> order_;
  std::shared_ptr<const ir::Integration> integration_;
  /// Where statements go while a block is open.
  std::vector<ir::Action>* actions_ = nullptr;
  std::size_t action_count_ = 0;
  std::size_t field_count_ = 0;
  std::size_t temp_count_ = 0;
  int depth_ = 0;
  int loops_ = 0;
  std::unordered_set<std::string> names_;
  std::unordered_set<std::string> bordered_;
  std::set<std::pair<std::string, Dims>> with_next_;
  std::set<std::pair<std::string, Dims>> with_rate_;
  std::unordered_map<std::string, ir::ParamRef> params_;
  std::unordered_set<const ir::LetDecl*> listed_;
  std::unordered_set<const ir::LetDecl*> out_of_scope_;
  ir::Rewriter collect_{[this](const ir::NodeRef& node, const std::vector<ir::NodeRef>&) {
    if (node->field) use(node->field);
    if (node->array) use(node->array);
    if (node->param) use(node->param);
    return node;
  }};
};

}  // namespace

ir::Program ir::assemble(const std::vector<Statement>& statements, std::string name) {
  ir::Program program{.name = std::move(name)};
  Assembler assembler(program);
  assembler.add(statements);
  assembler.finish();
  resolve_axes(program);
  return program;
}

}  // namespace stencilc
