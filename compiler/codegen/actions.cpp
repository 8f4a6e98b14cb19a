// Prints a block's statements. Where the cells of a vector part ways, both ways run under masks.
#include "codegen/actions.hpp"

#include "codegen/render.hpp"

namespace stencilc::codegen {
namespace {

using analysis::Spread;
using ir::Action;
using ir::NodeRef;
using ir::Op;

bool is_true(const ir::Node& node) { return node.number && node.number->sign() != 0; }

bool may_leave(const Action& action) {
  return action.kind == Action::Kind::leave ||
         (action.kind == Action::Kind::branch &&
          (std::ranges::any_of(action.body, may_leave) || std::ranges::any_of(action.otherwise, may_leave)));
}

class BlockPrinter {
 public:
  BlockPrinter(const plan::Request& request, const plan::Buffers& buffers, const plan::Each& each,
               KernelLaunch& launch, Needs& needs)
      : request_(request),
        buffers_(buffers),
        each_(each),
        spreads_(each.spreads),
        launch_(launch),
        needs_(needs) {}

  std::string print() {
    scope(*each_.actions);
    return declarations_ + code_;
  }

 private:
  struct Local {
    std::string name;
    /// The masks that were open at its declaration.
    std::size_t depth = 0;
  };
  struct Loop {
    /// The first of the masks that a `break` clears; none if all cells leave together.
    std::optional<std::size_t> first_mask;
  };

  template <class... Values>
  void line(fmt::format_string<Values...> format, Values&&... values) {
    const std::string text = fmt::format(format, std::forward<Values>(values)...);
    if (text.starts_with('}')) --indent_;
    code_ += std::string(2 * indent_, ' ') + text + "\n";
    if (text.ends_with('{')) ++indent_;
    if (text.ends_with('{') || text.starts_with('}')) {
      names_.clear();
      computed_.clear();
    }
  }

  std::string fresh(std::string_view prefix) { return fmt::format("{}{}", prefix, variables_++); }

  std::string define(const std::string& value) {
    std::string variable = fresh("t");
    line("const auto {} = {};", variable, value);
    return variable;
  }

  [[nodiscard]] Width width(const ir::Node& node) const {
    return spreads_.of(node) == Spread::varying ? Width::vector : Width::scalar;
  }

  /// A linear value is held as that of the first lane.
  std::string as(Width wanted, const NodeRef& node) {
    const std::string& own = names_.at(node.get());
    if (wanted == width(*node)) return own;
    if (spreads_.of(*node) == Spread::linear) return fmt::format("ramp({})", own);
    return fmt::format("{}(raw({}))", type_name(node->typed(), Width::vector), own);
  }
  std::string vector(const NodeRef& node) { return as(Width::vector, node); }
  std::string plain(const NodeRef& node) { return fmt::format("raw({})", names_.at(node.get())); }

  [[nodiscard]] int field_of(const ir::Node& node) const {
    return request_.staged.program.field_index(node.array->name);
  }
  [[nodiscard]] int source_of(const ir::Node& node) const {
    return each_.late ? buffers_.destination[field_of(node)] : field_of(node);
  }
  [[nodiscard]] int place_of(int slot) const {
    return static_cast<int>(std::ranges::find(each_.slots, slot) - each_.slots.begin());
  }

  int site(const ir::Node& node) {
    launch_.sites.push_back(node.local ? FaultSite{node.local->name, -1, node.local->size, node.where}
                                       : FaultSite{node.array->name, field_of(node), 0, node.where});
    unchecked_ = true;
    return static_cast<int>(launch_.sites.size()) - 1;
  }

  /// The cells that run and whose guard holds.
  std::string guarded_mask(const ir::Node& node) {
    return is_true(*node.args.back()) ? masks_.back() : masks_.back() + " & " + vector(node.args.back());
  }

  /// A call of one of `Cell`'s accessors, less its closing bracket.
  std::string access(std::string_view verb, const ir::Node& node, int slot, bool single) {
    const int place = place_of(slot);
    const int row = spreads_.row_axis(node);
    const bool contiguous = row >= 0 && (plan::unit_axes(buffers_, slot) >> row & 1) != 0;
    std::vector<std::string> index;
    std::string shift = "0";
    const bool trusted =
        !each_.checked && std::ranges::none_of(request_.field(field_of(node)).borders, analysis::has_border);
    for (std::size_t axis = 0; axis + 1 < node.args.size(); ++axis) {
      index.push_back(single || contiguous ? plain(node.args[axis]) : vector(node.args[axis]));
      // Kept out of the 32-bit offset, a constant column becomes a part of the load instruction.
      if (single && trusted && node.args[axis]->number && (plan::unit_axes(buffers_, slot) >> axis & 1) != 0)
        shift += " + " + std::exchange(index.back(), "0");
    }
    for (int axis = 0; axis < node.component.size(); ++axis) {
      if (node.component[axis] != 0)
        shift +=
            fmt::format(" + {} * args.field[{}].component_stride[{}]", node.component[axis], place, axis);
    }
    const NodeRef& guard = node.args.back();
    const std::string on = !single ? guarded_mask(node)
                           : spreads_.of(*guard) != Spread::uniform
                               ? fmt::format("any({})", guarded_mask(node))
                           : is_true(*guard) ? "true"
                                             : plain(guard);
    return fmt::format("{}{}<{}, {}{}>(at, {}, {}, {}, {{{{{}}}}}", verb,
                       single       ? ""
                       : contiguous ? "_row"
                                    : "_lanes",
                       element_name(node.typed()), place,
                       !single && contiguous ? fmt::format(", {}, {}", row, !is_true(*guard)) : "",
                       site(node), on, shift, listed(index));
  }

  std::string element(const ir::Node& node) {
    if (const std::optional<std::int64_t> index = node.fixed_element())
      return fmt::format("{}[{}]", locals_.at(node.local.get()).name, *index);
    return fmt::format("{}[within(at, {}, {}, {}, {})]", locals_.at(node.local.get()).name, site(node),
                       plain(node.args[1]), plain(node.args[0]), node.local->size);
  }

  std::string leaf(const ir::Node& node) {
    if (node.number || node.param) return constant(node, Width::scalar, needs_);
    if (node.local) return locals_.at(node.local.get()).name;
    if (node.op == Op::index) return fmt::format("i64s(at.cell[{}] + {})", node.axis, node.distance);
    if (node.op == Op::extent) return fmt::format("i64s(args.launch.extent[{}])", node.axis);
    if (node.array)
      return fmt::format("i64s(args.field[{}].{}[{}])", place_of(source_of(node)), ir::info(node.op).name,
                         node.axis);
    needs_.step = true;
    return "i64s(at.step)";
  }

  std::string compute(const ir::Node& node) {
    if (node.args.empty()) return leaf(node);
    if (node.local) return define(element(node));
    const Width own = width(node);
    if (node.op == Op::gather) {
      const std::string load = access("load", node, source_of(node), own == Width::scalar) + ")";
      return define(node.type == Type::boolean ? fmt::format("{} != {}(0)", load, type_name(Type::u8, own))
                                               : load);
    }
    std::vector<std::string> x;
    for (const NodeRef& arg : node.args) x.push_back(as(own, arg));
    if (node.op != Op::sum) return define(operation(node, x, own, needs_));
    std::string total;
    for (std::size_t tap = 0; tap < node.taps.size(); ++tap)
      total = define(add_tap(node.weight(tap), x[tap], x[node.taps.size() + tap], total, request_.math));
    return total;
  }

  void evaluate(const Action& action) {
    std::vector<NodeRef> roots = action.operands();
    for (const NodeRef& node : ir::post_order(roots)) {
      if (names_.contains(node.get())) continue;
      names_[node.get()] = compute(*node);
      computed_.push_back(node.get());
    }
    stop_if_failed();
  }

  /// A cell ends at its first bad index, so that it neither stores nor loops on what it could not read.
  void stop_if_failed() {
    if (std::exchange(unchecked_, false) && each_.checked) line("if (at.failed) return;");
  }

  /// Drops the values that an action may have changed. The target's compiler cannot reuse a checked load.
  void forget_changed(const Action& action) {
    const auto is_stale = [&](const ir::Node& node) {
      if (node.local)
        return (action.target && node.local == action.target->local) ||
               (action.result && node.local == action.result->local);
      return node.op == Op::gather && action.writes_field() && node.array->name == action.target->array->name;
    };
    const auto is_gone = [&](const NodeRef& arg) { return !names_.contains(arg.get()); };
    std::erase_if(computed_, [&](const ir::Node* node) {
      if (is_stale(*node) || std::ranges::any_of(node->args, is_gone)) names_.erase(node);
      return !names_.contains(node);
    });
  }

  void scope(const std::vector<Action>& actions) {
    bool open = false;
    for (const Action& action : actions) {
      run(action);
      if (action.kind != Action::Kind::define) forget_changed(action);
      if (&action == &actions.back() || !may_leave(action) || !loops_.back().first_mask) continue;
      if (std::exchange(open, true)) line("}}");
      line("if (any({})) {{", masks_.back());
    }
    if (open) line("}}");
  }

  void run(const Action& action) {
    if (action.kind == Action::Kind::repeat) return repeat(action);
    evaluate(action);
    switch (action.kind) {
      case Action::Kind::define: return declare(action);
      case Action::Kind::set: return set(action);
      case Action::Kind::branch: return branch(action);
      case Action::Kind::count: return count(action);
      case Action::Kind::leave: return leave();
      default: return write(action);
    }
  }

  [[nodiscard]] Width width(const ir::LocalDecl& local) const {
    return spreads_.of(local) == Spread::varying ? Width::vector : Width::scalar;
  }

  /// Locals stand first, since the statements after a `break` get scopes of their own.
  const std::string& add_local(const ir::Node& node) {
    const ir::LocalDecl& decl = *node.local;
    const Local& local = locals_[&decl] = {fresh("v") + "_" + identifier(decl.name), masks_.size()};
    declarations_ += fmt::format("  {} {}{};\n", type_name(node.typed(), width(decl)), local.name,
                                 decl.size > 0 ? fmt::format("[{}]", decl.size) : "(0)");
    return local.name;
  }

  void declare(const Action& action) {
    const ir::LocalDecl& local = *action.target->local;
    const std::string value = as(width(local), action.values[0]);
    if (local.size == 0) return line("{} = {};", add_local(*action.target), value);
    line("fill({}, {});", add_local(*action.target), value);
  }

  void set(const Action& action) {
    const ir::Node& target = *action.target;
    const Local& local = locals_.at(target.local.get());
    const std::string value = as(width(*target.local), action.values[0]);
    const std::string name = target.args.empty() ? local.name : element(target);
    if (masks_.size() > local.depth) return line("{0} = select({1}, {2}, {0});", name, masks_.back(), value);
    line("{} = {};", name, value);
    stop_if_failed();
  }

  void write(const Action& action) {
    const ir::Node& target = *action.target;
    const int slot = buffers_.destination[field_of(target)];
    const bool single = spreads_.row_axis(target) == -1 && spreads_.of(*action.values[0]) == Spread::uniform;
    if (action.kind == Action::Kind::store) {
      line("{}, {});", access("store", target, slot, single),
           single ? plain(action.values[0]) : vector(action.values[0]));
    } else {
      line("{}{}, {}(), {}, {});", action.result ? locals_.at(action.result->local.get()).name + " = " : "",
           access("update", target, slot, true), name_of(action.atomic), plain(action.values.front()),
           plain(action.values.back()));
    }
    stop_if_failed();
  }

  void masked(const std::string& mask, const std::vector<Action>& body) {
    masks_.push_back(mask);
    scope(body);
    masks_.pop_back();
  }

  void branch(const Action& action) {
    if (!spreads_.diverges(action)) {
      line("if ({}) {{", plain(action.values[0]));
      scope(action.body);
      if (!action.otherwise.empty()) line("}} else {{");
      scope(action.otherwise);
      line("}}");
      return;
    }
    const std::array masks = {fresh("m"), fresh("m")};
    line("u8v {} = {} & {};", masks[0], masks_.back(), vector(action.values[0]));
    if (!action.otherwise.empty()) line("u8v {} = {} ^ {};", masks[1], masks_.back(), masks[0]);
    for (int side = 0; side < (action.otherwise.empty() ? 1 : 2); ++side) {
      line("if (any({})) {{", masks.at(side));
      masked(masks.at(side), side == 0 ? action.body : action.otherwise);
      line("}}");
    }
  }

  /// Opens a mask of the cells that are still in the loop, if they may leave at different turns.
  void enter(const Action& loop, const std::string& starting = "") {
    loops_.push_back({spreads_.diverges(loop) ? std::optional(masks_.size()) : std::nullopt});
    if (!spreads_.diverges(loop)) return;
    const std::string mask = fresh("m");
    line("u8v {} = {}{};", mask, masks_.back(), starting);
    masks_.push_back(mask);
  }

  void close_loop() {
    line("}}");
    if (loops_.back().first_mask) masks_.pop_back();
    loops_.pop_back();
  }

  void repeat(const Action& action) {
    enter(action);
    if (!spreads_.diverges(action)) {
      line("for (;;) {{");
      evaluate(action);
      line("if (!{}) break;", plain(action.values[0]));
    } else {
      line("while (any({})) {{", masks_.back());
      evaluate(action);
      line("{0} = {0} & {1};", masks_.back(), vector(action.values[0]));
      line("if (!any({})) break;", masks_.back());
    }
    scope(action.body);
    close_loop();
  }

  /// Cells with different bounds share one counter, which goes through all their ranges. So what it
  /// indexes is loaded as one value or one row.
  void count(const Action& action) {
    const std::string k = add_local(*action.target);
    const std::string type = type_name(action.target->typed(), Width::scalar);
    const std::string turn = fresh("k");
    const NodeRef& first = action.values[0];
    const NodeRef& stop = action.values[1];
    if (spreads_.of(*first) == Spread::uniform && spreads_.of(*stop) == Spread::uniform) {
      enter(action);
      line("for (auto {0} = {1}, {0}_stop = {2}; {0} < {0}_stop{3}; ++{0}) {{", turn, plain(first),
           plain(stop), spreads_.diverges(action) ? fmt::format(" && any({})", masks_.back()) : "");
      line("{} = {}({});", k, type, turn);
      scope(action.body);
      return close_loop();
    }
    const std::string low = define(vector(first));
    const std::string high = define(vector(stop));
    enter(action, fmt::format(" & ({} < {})", low, high));
    const std::string left = masks_.back();
    const std::string now = fresh("m");
    const std::string spread = fmt::format("{}({})", type_name(action.target->typed(), Width::vector), turn);
    line("for (auto {0} = lowest({1}, {2}); any({2}); {2} = {2} & ({3} < {4})) {{", turn, low, left, spread,
         high);
    line("u8v {} = {} & ({} <= {});", now, left, low, spread);
    line("if (!any({})) {{", now);
    line("{} = lowest({}, {});", turn, low, left);
    line("continue;");
    line("}}");
    line("{} = {}({}++);", k, type, turn);
    masked(now, action.body);
    close_loop();
  }

  void leave() {
    if (!loops_.back().first_mask) return line("break;");
    for (std::size_t i = *loops_.back().first_mask; i < masks_.size(); ++i)
      line("{0} = {0} & ({1} ^ u8v(1));", masks_[i], masks_.back());
  }

  const plan::Request& request_;
  const plan::Buffers& buffers_;
  const plan::Each& each_;
  const analysis::Spreads& spreads_;
  KernelLaunch& launch_;
  Needs& needs_;
  /// What has been computed since the last brace, and the same with operands first.
  std::unordered_map<const ir::Node*, std::string> names_;
  std::vector<const ir::Node*> computed_;
  std::unordered_map<const ir::LocalDecl*, Local> locals_;
  std::vector<std::string> masks_{"running"};
  std::vector<Loop> loops_;
  std::string declarations_;
  std::string code_;
  int indent_ = 1;
  int variables_ = 0;
  bool unchecked_ = false;
};

}  // namespace

std::string print_actions(const plan::Request& request, const plan::Buffers& buffers, const plan::Each& each,
                          KernelLaunch& launch, Needs& needs) {
  return BlockPrinter(request, buffers, each, launch, needs).print();
}

}  // namespace stencilc::codegen
