#include "reference/blocks.hpp"

#include <fmt/format.h>

#include <cstring>

#include "reference/arithmetic.hpp"

namespace stencilc::reference {
namespace {

using ir::Action;

template <class T>
T updated(Atomic operation, T old, T a, T b) {
  using Unsigned = std::make_unsigned_t<T>;
  switch (operation) {
    case Atomic::add: return static_cast<T>(static_cast<Unsigned>(old) + static_cast<Unsigned>(a));
    case Atomic::min: return std::min(old, a);
    case Atomic::max: return std::max(old, a);
    case Atomic::bit_and: return old & a;
    case Atomic::bit_or: return old | a;
    case Atomic::bit_xor: return old ^ a;
    case Atomic::exchange: return a;
    case Atomic::compare_exchange: break;
  }
  return old == a ? b : old;
}

class Walker {
 public:
  Walker(const ir::Block& block, const runtime::Cells& cells, const Memory& memory, Math math)
      : cells_(cells), memory_(memory), math_(math) {
    ir::visit(block.actions, [&](const Action& action, int) {
      if (action.kind == Action::Kind::store) stored_.insert(action.target->array->name);
    });
    each_cell(cells, [&](const Dims& cell) {
      cell_ = cell;
      ++cell_number_;
      run(block.actions);
    });
  }

 private:
  struct Step {
    const ir::Node* node;
    std::vector<const Column*> operands;
    Column* result;
  };
  /// What has happened to an element of a field that the block stores to.
  struct History {
    std::int64_t first_cell = 0;
    bool shared = false;
    bool stored = false;
    /// It has been read or updated, or stored with different bits.
    bool order_matters = false;
    std::uint64_t bits = 0;
  };

  /// False if a `break` has ended them.
  bool run(const std::vector<Action>& actions) {
    return std::ranges::all_of(actions, [&](const Action& action) { return run(action); });
  }

  bool run(const Action& action) {
    evaluate(action);
    const std::uint64_t value = action.values.empty() ? 0 : value_of(action.values[0]);
    const ir::Node* target = action.target.get();
    switch (action.kind) {
      case Action::Kind::define:
        locals_[target->local.get()].assign(std::max<std::int64_t>(target->local->size, 1), value);
        break;
      case Action::Kind::set: local(*target) = value; break;
      case Action::Kind::store: std::memcpy(element(*target, value), &value, size_of(target->typed())); break;
      case Action::Kind::atomic: update(action); break;
      case Action::Kind::branch: return run(value != 0 ? action.body : action.otherwise);
      case Action::Kind::repeat:
        while (value_of(action.values[0]) != 0 && run(action.body)) evaluate(action);
        break;
      case Action::Kind::count: count(action); break;
      case Action::Kind::leave: return false;
    }
    return true;
  }

  /// Calls `visit` with a word of the type's width and sign.
  template <class Visit>
  static void visit_word(Type type, Visit visit) {
    if (is_signed_integer(type)) return size_of(type) == 4 ? visit(std::int32_t{}) : visit(std::int64_t{});
    return size_of(type) == 4 ? visit(std::uint32_t{}) : visit(std::uint64_t{});
  }

  void count(const Action& action) {
    visit_word(action.target->typed(), [&]<class T>(T) {
      const auto stop = static_cast<T>(value_of(action.values[1]));
      for (auto k = static_cast<T>(value_of(action.values[0])); k < stop; ++k) {
        locals_[action.target->local.get()].assign(1, static_cast<std::make_unsigned_t<T>>(k));
        if (!run(action.body)) break;
      }
    });
  }

  void update(const Action& action) {
    char* const address = element(*action.target, std::nullopt);
    visit_word(action.target->typed(), [&]<class T>(T old) {
      std::memcpy(&old, address, sizeof old);
      const T now = updated(action.atomic, old, static_cast<T>(value_of(action.values.front())),
                            static_cast<T>(value_of(action.values.back())));
      std::memcpy(address, &now, sizeof now);
      if (action.result) local(*action.result) = static_cast<std::make_unsigned_t<T>>(old);
    });
  }

  [[nodiscard]] std::uint64_t value_of(const ir::NodeRef& node) const { return columns_.at(node.get())[0]; }

  std::uint64_t& local(const ir::Node& node) {
    const auto index = static_cast<std::int64_t>(node.args.empty() ? 0 : value_of(node.args[0]));
    Column& values = locals_.at(node.local.get());
    if (index < 0 || index >= std::ssize(values))
      throw runtime::index_error(node.where, node.local->name, {index}, {node.local->size}, {0});
    return values[index];
  }

  char* element(const ir::Node& target, std::optional<std::uint64_t> stored) {
    Dims index;
    for (std::size_t axis = 0; axis + 1 < target.args.size(); ++axis)
      index.push_back(static_cast<std::int64_t>(value_of(target.args[axis])));
    char* const address = memory_.element(target.array->name, index, target.component, target.where);
    note(target, index, address, stored);
    return address;
  }

  void note(const ir::Node& node, const Dims& index, const char* address,
            std::optional<std::uint64_t> stored) {
    if (address == nullptr || !stored_.contains(node.array->name)) return;
    History& history = histories_.try_emplace(address, History{cell_number_}).first->second;
    history.shared = history.shared || history.first_cell != cell_number_;
    history.order_matters = history.order_matters || !stored || (history.stored && history.bits != *stored);
    history.stored = history.stored || stored;
    history.bits = stored.value_or(history.bits);
    if (!history.shared || !history.stored || !history.order_matters) return;
    throw ArgumentError(ir::describe(
        node.where,
        fmt::format("element ({}) of '{}' is written by one cell and used by another, which is a race",
                    fmt::join(index, ", "), node.array->name),
        "use an atomic, or a second 'each' block"));
  }

  std::uint64_t gather(const Step& step) {
    const Dims index = index_of(step.operands, 0);
    const char* address = nullptr;
    const std::uint64_t bits =
        memory_.read(*step.node, memory_.view(step.node->array->name), index, &address);
    note(*step.node, index, address, std::nullopt);
    return bits;
  }

  void evaluate(const Action& action) {
    const auto [steps, fresh] = steps_.try_emplace(&action);
    for (const ir::NodeRef& node : fresh ? ir::post_order(action.operands()) : std::vector<ir::NodeRef>()) {
      Column& column = columns_.try_emplace(node.get(), 1, memory_.uniform(*node, cells_)).first->second;
      Step& step = steps->second.emplace_back(Step{node.get(), {}, &column});
      for (const ir::NodeRef& arg : node->args) step.operands.push_back(&columns_.at(arg.get()));
    }
    for (const Step& step : steps->second) {
      const ir::Node& node = *step.node;
      std::uint64_t& result = (*step.result)[0];
      if (node.is_indexed() && (*step.operands.back())[0] == 0) {
        result = 0;
      } else if (node.local) {
        result = local(node);
      } else if (node.op == ir::Op::gather) {
        result = gather(step);
      } else if (node.op == ir::Op::index) {
        result = cell_[node.axis] + node.distance;
      } else if (!node.args.empty()) {
        compute(node, step.operands, math_, *step.result);
      }
    }
  }

  const runtime::Cells& cells_;
  const Memory& memory_;
  Math math_;
  Dims cell_;
  std::int64_t cell_number_ = 0;
  std::unordered_map<const Action*, std::vector<Step>> steps_;
  std::unordered_map<const ir::Node*, Column> columns_;
  std::unordered_map<const ir::LocalDecl*, Column> locals_;
  std::unordered_set<std::string> stored_;
  std::unordered_map<const char*, History> histories_;
};

}  // namespace

void run_block(const ir::Block& block, const runtime::Cells& cells, const Memory& memory, Math math) {
  [[maybe_unused]] const Walker walker(block, cells, memory, math);
}

}  // namespace stencilc::reference
