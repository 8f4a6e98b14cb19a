// Writes each `integrate` block out once for each stage. A stage's values are temps that have the fields'
// borders.
//
//   integrate heun by dt { rate u = f(u) }   =>   u1 = u;  u1 = u + dt * f(u)
//                                                 next u = u + ((u1 - u) / 2 + dt / 2 * f(u1))
//
// The copy gives the cells that have no rate their values. `stage_copies` drops it if there are none.
#include <fmt/format.h>

#include <ranges>
#include <set>

#include "builders/build.hpp"
#include "ir/walk.hpp"
#include "passes/canonical.hpp"
#include "passes/wall_faces.hpp"

namespace stencilc::passes {
namespace {

using ir::NodeRef;
using ir::Op;
using ir::Update;
using Rated = std::pair<std::string, Dims>;

/// A stage gives u + the sum of `weights[i]` * (stage i + 1's value - u) + `step` * dt * the rate. So no rate
/// is kept, and a constant state stays what it is to the bit.
struct Formula {
  std::vector<Expr> weights;
  Expr step;
};

std::vector<Formula> formulas_of(Method method) {
  const Expr one = 1;
  switch (method) {
    case Method::euler: return {{{}, one}};
    case Method::heun: return {{{}, one}, {{one / 2}, one / 2}};
    case Method::ssprk3: return {{{}, one}, {{one / 4}, one / 4}, {{0, 2 * one / 3}, 2 * one / 3}};
    case Method::rk4: break;
  }
  return {{{}, one / 2}, {{}, one / 2}, {{}, one}, {{one / 3, 2 * one / 3, one / 3}, one / 6}};
}

Expr cell_of(const ir::FieldRef& field, const Dims& component) {
  if (field->state) return Expr(ir::share({.op = Op::param, .param = field->state}));
  return component.empty() ? Expr(Field(field)) : Field(field).component(component);
}

bool is_read_of(const ir::Node& node, const ir::FieldDecl& field) {
  if (field.state) return node.param && node.param->name == field.state->name;
  return (node.field && node.field->name == field.name) ||
         (node.op == Op::gather && node.array->name == field.name);
}

bool reads(const std::vector<NodeRef>& roots, const ir::FieldDecl& field) {
  return std::ranges::any_of(ir::post_order(roots),
                             [&](const NodeRef& node) { return is_read_of(*node, field); });
}

/// With the step size of the block that it is in, and the positions and the signal of its points.
std::vector<NodeRef> all_roots(const ir::Assignment& line) {
  std::vector<NodeRef> roots = line.roots();
  if (line.integration) roots.push_back(line.integration->dt);
  if (!line.points) return roots;
  const Dims& coordinates = line.points->positions->options.components;
  for (std::int64_t axis = 0; axis < coordinates.product(); ++axis)
    roots.push_back(cell_of(line.points->positions, unravel(axis, coordinates)).node());
  if (line.points->injects) roots.push_back(cell_of(line.points->series, {}).node());
  return roots;
}

class Integrator {
 public:
  /// For the assignments [first, stop) of `written`. The stages go to `program`.
  Integrator(const ir::Program& written, std::size_t first, std::size_t stop, ir::Program& program)
      : written_(written),
        program_(program),
        first_(first),
        stop_(stop),
        integration_(written.assignments[first].integration),
        where_(written.assignments[first].where),
        formulas_(formulas_of(integration_->method)),
        dt_(integration_->dt) {}

  void run() {
    gather_body();
    for (const auto& [name, unknown] : unknowns_) check_readers(unknown);
    find_moving_walls();
    for (const NodeRef& node : ir::post_order(dt_.node())) {
      if (node->let && is_listed(*node)) frozen_.insert(node->let.get());
    }
    if (!dt_.node()->args.empty() || dt_.node()->field) {
      dt_ = list("dt", dt_);
    } else if (reads_assigned(dt_)) {
      dt_ = held({ir::state_field(dt_.node()->param)}, dt_, where_);
    }
    for (auto& [name, unknown] : unknowns_) {
      if (unknown.field->state)
        unknown.dt = reads_overwritten(unknown, dt_) ? held(unknown, dt_, where_) : dt_;
    }
    for (stage_ = 0; stage_ < formulas_.size(); ++stage_) write_stage();
  }

 private:
  /// A statement of the block, or a let.
  struct Item {
    ir::Assignment line;
    NodeRef let;
  };

  /// A field or a state that has a rate.
  struct Unknown {
    ir::FieldRef field;
    /// For each component, the statements that give its rate.
    std::map<Dims, int> rates;
    Update update = Update::plain;
    /// Its temp for each stage after the first. For a state, its values and its rates.
    std::vector<ir::FieldRef> temps;
    std::vector<Expr> values;
    std::vector<Expr> slopes;
    /// For a state: the step size, which must outlast the last stage's other writes.
    std::optional<Expr> dt;
    /// Its last stage goes to a temp too, since it has a wall that moves, or such a wall reads it.
    bool waits_for_walls = false;
  };

  [[nodiscard]] bool is_listed(const ir::Node& let) const {
    return std::ranges::any_of(written_.lets,
                               [&](const ir::LetPlace& own) { return own.let->let == let.let; });
  }

  [[nodiscard]] bool is_from_before(const ir::Node& let) const {
    return std::ranges::any_of(written_.lets, [&](const ir::LetPlace& own) {
      return own.let->let == let.let && own.place <= first_;
    });
  }

  Expr list(const std::string& name, const Expr& value, const std::shared_ptr<const ir::Order>& order = {}) {
    return Expr(
        program_.lets
            .emplace_back(ir::LetPlace{ir::make_let(name, value.node()), program_.assignments.size(), order})
            .let);
  }

  void gather_body() {
    std::set<Rated> summed;
    for (const ir::Assignment& line : std::span(written_.assignments).subspan(first_, stop_ - first_)) {
      if (line.compound && !line.field->state) summed.emplace(line.field->name, line.component);
    }
    std::map<Rated, ir::FieldRef> sums;
    std::vector<Item> openings;
    std::vector<Item> closings;
    for (std::size_t place = first_; place < stop_; ++place) {
      for (const ir::LetPlace& let : written_.lets) {
        if (let.place == place && let.integration == integration_)
          body_.push_back({{.order = let.order}, let.let});
      }
      ir::Assignment line = written_.assignments[place];
      line.integration = nullptr;
      if (line.update == Update::rate && summed.contains({line.field->name, line.component}))
        add_up(line, sums[{line.field->name, line.component}], openings, closings);
      body_.push_back({std::move(line)});
    }
    body_.insert(body_.begin(), openings.begin(), openings.end());
    body_.insert(body_.end(), closings.begin(), closings.end());
    for (const Item& item : body_) {
      if (item.line.update != Update::rate) continue;
      Unknown& unknown = unknowns_.try_emplace(item.line.field->name, Unknown{item.line.field}).first->second;
      ++unknown.rates[item.line.component];
      unknown.update = takes_next(*unknown.field) ? Update::next : Update::plain;
    }
  }

  /// A rate that has several terms is added up in a temp, and is given after the last.
  void add_up(ir::Assignment& line, ir::FieldRef& sum, std::vector<Item>& openings,
              std::vector<Item>& closings) {
    if (!sum) {
      ir::FieldDecl decl = *program_.add_temp(*line.field, "rate", line.where);
      decl.next_of = line.field->name;
      sum = program_.fields.back().decl = std::make_shared<const ir::FieldDecl>(std::move(decl));
      openings.push_back({{.field = sum, .value = Expr(0).node(), .where = line.where, .as_needed = true}});
    }
    const Expr total = cell_of(sum, {});
    if (std::ranges::none_of(closings, [&](const Item& other) {
          return other.line.value->field == sum && other.line.region == line.region;
        }))
      closings.push_back({{Update::rate, line.field, line.component, total.node(), line.region, line.where}});
    if (std::exchange(line.compound, false)) line.value = (total + Expr(line.value->args[1])).node();
    std::tie(line.update, line.field, line.component) = std::tuple(Update::plain, sum, Dims());
  }

  /// Whether the last stage writes the field with `next`. It must if the field has other `next` writes. It
  /// may if no other statement would see the difference, and then the stages can share a loop with the last.
  [[nodiscard]] bool takes_next(const ir::FieldDecl& field) const {
    bool unseen = true;
    for (std::size_t place = 0; place < written_.assignments.size(); ++place) {
      const ir::Assignment& line = written_.assignments[place];
      const bool written = writes(line, field.name);
      if (written && line.update == Update::next) return true;
      const bool own = line.integration == integration_ && line.update == Update::rate;
      const bool injected = line.points && place >= stop_;
      unseen = unseen && (!written || own || injected) && !(place >= stop_ && reads(all_roots(line), field));
    }
    return unseen;
  }

  /// The statements after the block must see its values, which they cannot if those are `next` values.
  void check_readers(const Unknown& unknown) const {
    if (unknown.update != Update::next) return;
    const ir::FieldDecl& field = *unknown.field;
    // A let from before the block means the old values.
    ir::Rewriter without_older_lets(ir::with_args, [&](const NodeRef& node) {
      return node->let && is_from_before(*node) ? Expr(0).node() : nullptr;
    });
    const auto has_rate = [&](const NodeRef& node) {
      return is_read_of(*node, field) && unknown.rates.contains(node->component);
    };
    for (const ir::Assignment& line : std::span(written_.assignments).subspan(stop_)) {
      for (const NodeRef& root : all_roots(line)) {
        if (std::ranges::none_of(ir::post_order(without_older_lets(root)), has_rate)) continue;
        ir::fail(
            line.where,
            fmt::format("this would not see the values that 'integrate' gives '{0}', since '{0}' takes next "
                        "writes",
                        shown_name(field)),
            fmt::format("write '{}' without 'next'{}", shown_name(field),
                        field.state ? "" : ", through a temp where that would be a race"));
      }
    }
  }

  /// The block's walls of a field, and those that they read across, in their order.
  [[nodiscard]] std::vector<const ir::Assignment*> walls_behind(const std::string& field) const {
    std::set<std::string> names{field};
    std::vector<const ir::Assignment*> walls;
    for (const Item& item : body_ | std::views::reverse) {
      if (item.let || !item.line.field->is_wall || !names.contains(item.line.field->options.like)) continue;
      // A wall that is made of its own entry has no value apart from the stages'.
      const auto is_own_entry = [&](const NodeRef& node) {
        return node->field && node->field->name == field &&
               node->offset == Dims::filled(node->offset.size(), 0);
      };
      if (std::ranges::any_of(ir::post_order(item.line.value), is_own_entry)) continue;
      names.merge(names_read({item.line.value}));
      walls.insert(walls.begin(), &item.line);
    }
    return walls;
  }

  /// The faces on a Dirichlet wall get its value at the new time. That is no stage's, if it reads an unknown.
  void find_moving_walls() {
    for (auto& [name, unknown] : unknowns_) {
      if (unknown.field->state || !has_wall_faces(program_.field(name))) continue;
      const std::vector<const ir::Assignment*> walls = walls_behind(name);
      for (auto& [other_name, other] : unknowns_) {
        const ir::FieldDecl& input = *other.field;
        if (std::ranges::none_of(walls, [&](const auto* wall) { return reads({wall->value}, input); }))
          continue;
        unknown.waits_for_walls = other.waits_for_walls = true;
        moving_walls_.insert(walls.begin(), walls.end());
      }
    }
  }

  [[nodiscard]] bool is_last() const { return stage_ + 1 == formulas_.size(); }

  ir::FieldRef add_copy(const ir::FieldRef& field, ir::FieldDecl decl) {
    ir::ProgramField copy = program_.field(field->name);
    copy.decl = std::make_shared<const ir::FieldDecl>(std::move(decl));
    return program_.fields.emplace_back(std::move(copy)).decl;
  }

  [[nodiscard]] ir::FieldDecl renamed(ir::FieldDecl decl) const {
    decl.name = fmt::format("{}'{}", decl.name, program_.fields.size());
    return decl;
  }

  /// Each stage has its own temps and reductions. Later statements see the last stage's temps, and the
  /// first's reductions.
  void copy_temps() {
    fields_.clear();
    for (const ir::ProgramField& known : std::vector(program_.fields)) {
      const ir::FieldRef& field = known.decl;
      const auto writes_it = [&](const ir::Assignment& line) { return writes(line, field->name); };
      if (!field->options.temp || field->is_wall || field->is_result ||
          ir::is_hidden(*field) != field->fold.has_value() || (field->fold ? stage_ == 0 : is_last()) ||
          std::ranges::none_of(body_, [&](const Item& item) { return !item.let && writes_it(item.line); }) ||
          std::ranges::any_of(std::span(written_.assignments).first(first_), writes_it))
        continue;
      ir::FieldDecl copy = renamed(*field);
      if (field->fold) {
        ir::FieldDecl result = renamed(*field->result);
        result.name.insert(0, "'stage'");  // Callers get no result whose name begins with an apostrophe.
        copy.result = fields_[field->result->name] = add_copy(field->result, std::move(result));
      }
      fields_[field->name] = add_copy(field, std::move(copy));
    }
  }

  [[nodiscard]] ir::FieldRef in_stage(const ir::FieldRef& field, const Dims& component) const {
    const auto unknown = unknowns_.find(field->name);
    if (stage_ > 0 && unknown != unknowns_.end() && !field->state &&
        unknown->second.rates.contains(component))
      return unknown->second.temps[stage_ - 1];
    return fields_.contains(field->name) ? fields_.at(field->name) : field;
  }

  NodeRef rule(const NodeRef& node, std::vector<NodeRef> args) {
    if (node->let) return lets_.contains(node->let.get()) ? lets_.at(node->let.get()) : args[0];
    if (node->param && node->param->options.state && stage_ > 0) {
      const auto unknown = unknowns_.find(ir::state_field(node->param)->name);
      if (unknown != unknowns_.end()) return unknown->second.values[stage_ - 1].node();
    }
    ir::Node own = *node;
    own.args = std::move(args);
    if (own.field) own.field = in_stage(own.field, own.component);
    // A stage of a strip covers the whole grid, so only the strip itself has the size and origin of its box.
    if (own.array && (own.op == Op::gather || !ir::is_strip(*own.array)))
      own.array = in_stage(own.array, own.component);
    if (own.local)
      own.local = locals_.try_emplace(own.local.get(), std::make_shared<const ir::LocalDecl>(*own.local))
                      .first->second;
    return own.field == node->field && own.array == node->array && !own.local
               ? ir::with_args(node, std::move(own.args))
               : ir::share(std::move(own));
  }

  /// A let from before the block is computed again in each stage, unless the step size depends on it.
  void list_outer_lets(ir::Rewriter& rewrite) {
    std::vector<NodeRef> roots;
    for (const Item& item : body_)
      std::ranges::copy(item.let ? std::vector{item.let} : item.line.roots(), std::back_inserter(roots));
    std::set<const ir::LetDecl*> used;
    for (const NodeRef& node : ir::post_order(roots)) used.insert(node->let.get());
    for (const ir::LetPlace& let : written_.lets) {
      const ir::LetDecl* const decl = let.let->let.get();
      if (let.place > first_ || let.integration == integration_ || !used.contains(decl)) continue;
      const auto is_read = [&](const auto& unknown) { return reads({let.let}, *unknown.second.field); };
      if (stage_ == 0 || frozen_.contains(decl) || std::ranges::none_of(unknowns_, is_read)) {
        lets_[decl] = let.let;
        continue;
      }
      for (const ir::Assignment& line :
           std::span(written_.assignments).subspan(let.place, stop_ - let.place)) {
        const bool changes =
            line.update == Update::plain || (line.update == Update::rate && line.integration != integration_);
        for (const ir::ProgramField& field : written_.fields) {
          if (changes && writes(line, field.decl->name) && reads({let.let}, *field.decl)) {
            ir::fail(line.where,
                     fmt::format("this changes '{}', which the let '{}' reads again in each stage",
                                 shown_name(*field.decl), decl->name),
                     "move the let into the 'integrate' block, or store its value in a temp");
          }
        }
      }
      lets_[decl] = list(decl->name, Expr(rewrite(let.let->args[0]))).node();
    }
  }

  /// A let in an `each` block is an action.
  void rewrite_actions(std::vector<ir::Action>& actions, ir::Rewriter& rewrite) {
    for (ir::Action& action : actions) {
      for (NodeRef& value : action.values) value = rewrite(value);
      if (action.target && action.target->let) {
        const ir::LetDecl* const decl = action.target->let.get();
        action.target = lets_[decl] = ir::make_let(decl->name, action.values[0]);
      } else if (action.target) {
        action.target = rewrite(action.target);
      }
      if (action.result) action.result = rewrite(action.result);
      rewrite_actions(action.body, rewrite);
      rewrite_actions(action.otherwise, rewrite);
    }
  }

  /// Whether the block reads a field at computed indices.
  [[nodiscard]] bool is_gathered(const ir::FieldDecl& field) const {
    return std::ranges::any_of(body_, [&](const Item& item) {
      return !item.let && std::ranges::any_of(ir::post_order(item.line.roots()), [&](const NodeRef& node) {
        if (node->is_elsewhere()) return reads({node->args[0]}, field);
        return (item.line.block || node->op == Op::gather) && is_read_of(*node, field);
      });
    });
  }

  /// The last stage writes the field itself, unless its rates still read that, or it waits for the walls.
  void open_values(Unknown& unknown) {
    const ir::FieldRef& field = unknown.field;
    if (field->state) return unknown.slopes.emplace_back(0), void();
    if (is_last() && !unknown.waits_for_walls && (stage_ > 0 || unknown.update == Update::next)) {
      for (const auto& [component, count] : unknown.rates) {
        if (count > 1)
          starts_.emplace(Rated(field->name, component), list("start", cell_of(field, component)));
      }
      return;
    }
    const FieldOptions& options = field->options;
    unknown.temps.push_back(add_copy(field, renamed({.name = field->name,
                                                     .options = {.type = options.type,
                                                                 .rank = options.rank,
                                                                 .components = options.components,
                                                                 .temp = true,
                                                                 .faces = options.faces,
                                                                 .like = field->name},
                                                     .next_of = field->name})));
    // A temp that is gathered ends with the grid, so the stage of a strip needs the strip's border of 0.
    if (ir::is_strip(*field) && !is_last() && is_gathered(*field)) {
      for (Sides<Border>& sides : program_.fields.back().borders) {
        for (Border* border : {&sides.low, &sides.high}) {
          if (border->mode == BorderMode::none) *border = Border::constant(0);
        }
      }
    }
    for (const auto& [component, count] : unknown.rates) {
      program_.assignments.push_back({.field = unknown.temps.back(),
                                      .component = component,
                                      .value = cell_of(field, component).node(),
                                      .where = where_,
                                      .as_needed = true});
    }
  }

  [[nodiscard]] Expr advanced(const Unknown& unknown, const Dims& component, const Expr& slope) const {
    const auto listed = starts_.find({unknown.field->name, component});
    const Expr start = listed != starts_.end() ? listed->second : cell_of(unknown.field, component);
    const Formula& formula = formulas_[stage_];
    const Type type = unpacked_type(unknown.field->options.type);
    Expr change = 0;
    for (std::size_t i = 0; i < formula.weights.size(); ++i) {
      const Expr earlier = unknown.field->state ? unknown.values[i] : cell_of(unknown.temps[i], component);
      change = change + formula.weights[i] * (earlier - start);
    }
    const Expr step = ir::resolve_axes(formula.step * unknown.dt.value_or(dt_), unknown.field->options.rank);
    return start + (change + cast(dt_.is_complex() ? type : part_type(type), step) * slope);
  }

  /// Whether a value reads what the block assigns to, so that each stage changes it.
  [[nodiscard]] bool reads_assigned(const Expr& value) const {
    return std::ranges::any_of(names_read({value.node()}), [&](const std::string& name) {
      return std::ranges::any_of(body_, [&](const Item& item) {
        return !item.let && item.line.update == Update::plain && writes(item.line, name);
      });
    });
  }

  /// Whether a value for a state reads that, or another unknown, which the last stage writes in place.
  [[nodiscard]] bool reads_overwritten(const Unknown& state, const Expr& value) const {
    if (reads_assigned(value)) return true;
    return std::ranges::any_of(unknowns_, [&](const auto& unknown) {
      const Unknown& other = unknown.second;
      return &other != &state && other.update == Update::plain && reads({value.node()}, *other.field);
    });
  }

  /// A number for a state's update, as it is at this place.
  Expr held(const Unknown& state, const Expr& value, const ir::Location& where) {
    const Type whole = state.field->options.type;
    return Expr(hold_number(program_, {.field = state.field, .where = where}, value.node(),
                            value.is_complex() ? whole : part_type(whole), program_.assignments));
  }

  void write_rate(ir::Assignment line, std::vector<ir::Assignment>& closing) {
    Unknown& unknown = unknowns_.at(line.field->name);
    if (line.field->state) {
      const Expr given(line.compound ? line.value->args[1] : line.value);
      const Expr own = reads_overwritten(unknown, given)         ? held(unknown, given, line.where)
                       : ir::post_order(given.node()).size() > 1 ? list("rate", given)
                                                                 : given;
      unknown.slopes.back() = line.compound ? unknown.slopes.back() + own : own;
      return;
    }
    line.value = advanced(unknown, line.component, Expr(line.value)).node();
    line.update = unknown.update;
    if (unknown.temps.size() > stage_) {
      if (is_last()) {
        closing.push_back({unknown.update, line.field, line.component,
                           cell_of(unknown.temps.back(), line.component).node(), line.region, line.where});
      }
      std::tie(line.update, line.field) = std::pair(Update::plain, unknown.temps.back());
    }
    program_.assignments.push_back(std::move(line));
  }

  /// A clock, whose rate is the same in all stages, gets exactly its step.
  void close_state(Unknown& unknown) {
    const bool steady = std::ranges::all_of(
        unknown.slopes, [&](const Expr& slope) { return slope.node() == unknown.slopes[0].node(); });
    const Expr value = steady && is_last()
                           ? cell_of(unknown.field, {}) + unknown.dt.value_or(dt_) * unknown.slopes[0]
                           : advanced(unknown, {}, unknown.slopes.back());
    unknown.values.push_back(value);
  }

  /// Computes the moving walls from the new values, as a further stage would.
  void write_moving_walls() {
    ++stage_;
    ir::Rewriter rewrite(
        [this](const NodeRef& node, std::vector<NodeRef> args) { return rule(node, std::move(args)); });
    for (const Item& item : body_) {
      if (moving_walls_.contains(&item.line))
        program_.assignments.emplace_back(item.line).value = rewrite(item.line.value);
    }
    --stage_;
  }

  void write_stage() {
    copy_temps();
    lets_.clear();
    locals_.clear();
    ir::Rewriter rewrite(
        [this](const NodeRef& node, std::vector<NodeRef> args) { return rule(node, std::move(args)); });
    list_outer_lets(rewrite);
    for (auto& [name, unknown] : unknowns_) open_values(unknown);
    std::map<const ir::Order*, std::shared_ptr<const ir::Order>> orders;
    std::vector<ir::Assignment> closing;
    for (auto [line, let] : body_) {
      if (line.order)
        line.order = orders.try_emplace(line.order.get(), std::make_shared<const ir::Order>(*line.order))
                         .first->second;
      if (let) {
        lets_[let->let.get()] = list(let->let->name, Expr(rewrite(let->args[0])), line.order).node();
        continue;
      }
      if (line.block) {
        rewrite_actions(line.block->actions, rewrite);
        for (ir::FieldRef& field : line.block->aligned) field = in_stage(field, {});
      } else {
        line.value = rewrite(line.value);
      }
      if (line.update == Update::rate) {
        write_rate(std::move(line), closing);
        continue;
      }
      line.field = in_stage(line.field, line.component);
      program_.assignments.push_back(std::move(line));
    }
    for (auto& [name, unknown] : unknowns_) {
      if (!unknown.field->state) continue;
      close_state(unknown);
      closing.push_back({unknown.update, unknown.field, {}, unknown.values.back().node(), nullptr, where_});
    }
    if (!is_last()) return;
    write_moving_walls();
    program_.assignments.insert(program_.assignments.end(), closing.begin(), closing.end());
  }

  const ir::Program& written_;
  ir::Program& program_;
  std::size_t first_;
  std::size_t stop_;
  std::shared_ptr<const ir::Integration> integration_;
  ir::Location where_;
  std::vector<Formula> formulas_;
  Expr dt_;
  std::vector<Item> body_;
  std::map<std::string, Unknown> unknowns_;
  std::set<const ir::LetDecl*> frozen_;
  std::set<const ir::Assignment*> moving_walls_;
  /// The values from before the last stage, for components that it writes more than once.
  std::map<Rated, Expr> starts_;
  /// The stage in hand, and what it has in place of the body's temps, lets and vars.
  std::size_t stage_ = 0;
  std::map<std::string, ir::FieldRef> fields_;
  std::map<const ir::LetDecl*, NodeRef> lets_;
  std::map<const ir::LocalDecl*, ir::LocalRef> locals_;
};

}  // namespace

void integrations(ir::Program& program, Math /*math*/) {
  if (std::ranges::none_of(program.assignments, [](const auto& line) { return line.integration != nullptr; }))
    return;
  const ir::Program written = program;
  program.assignments.clear();
  program.lets.clear();
  for (std::size_t place = 0, stop = 0; place < written.assignments.size(); place = stop) {
    for (const ir::LetPlace& let : written.lets) {
      if (let.place == place && !let.integration)
        program.lets.emplace_back(let).place = program.assignments.size();
    }
    const ir::Assignment& line = written.assignments[place];
    for (stop = place + 1; line.integration && stop < written.assignments.size() &&
                           written.assignments[stop].integration == line.integration;)
      ++stop;
    line.integration ? Integrator(written, place, stop, program).run() : program.assignments.push_back(line);
  }
}

}  // namespace stencilc::passes
