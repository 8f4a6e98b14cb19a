#include "derivatives/terms.hpp"

#include "derivatives/masks.hpp"
#include "derivatives/rules.hpp"

namespace stencilc::derivatives {
namespace {

using ir::NodeRef;
using ir::Op;
using Terms = std::vector<Term>;

bool is_same(const std::optional<Expr>& a, const std::optional<Expr>& b) {
  return a ? b && a->node() == b->node() : !b;
}

Expr times(const Expr& a, const Expr& b) { return a.number() == 1 ? b : b.number() == 1 ? a : a * b; }

class Puller {
 public:
  Puller(const ForwardStep& step, Primal& primal, std::size_t place)
      : step_(step), primal_(primal), place_(place) {}

  Leaves run(const std::vector<std::pair<NodeRef, Term>>& roots) {
    std::vector<NodeRef> values;
    for (const auto& [root, term] : roots) {
      if (step_.active.has(root)) add(values.emplace_back(root), term);
    }
    const std::vector<NodeRef> order = ir::post_order(values);
    Leaves leaves;
    for (auto node = order.rbegin(); node != order.rend(); ++node) {
      const auto known = terms_.find(node->get());
      if (known == terms_.end()) continue;
      Terms terms = std::move(known->second);
      const bool is_leaf = (*node)->field || (*node)->array || (*node)->param;
      if (!is_simple(terms, is_leaf)) terms = {joined(terms)};
      is_leaf ? void(leaves.emplace_back(*node, std::move(terms))) : pass_on(*node, terms);
    }
    std::ranges::reverse(leaves);
    return leaves;
  }

 private:
  void add(const NodeRef& node, const Term& term) {
    Terms& terms = terms_[node.get()];
    const auto alike = std::ranges::find_if(terms, [&](const Term& other) {
      return other.value.node() == term.value.node() && is_same(other.near, term.near) &&
             is_same(other.guard, term.guard);
    });
    if (alike == terms.end()) return terms.push_back(term);
    alike->weight = alike->weight + term.weight;
  }

  /// Whether the terms are few enough to be propagated separately, and not merged into one.
  static bool is_simple(const Terms& terms, bool at_leaf) {
    constexpr std::size_t kMostCases = 4;
    const auto shares = [&](const Term& term) {
      return term.value.node() == terms[0].value.node() && is_same(term.guard, terms[0].guard);
    };
    return (terms.size() <= kMostCases && std::ranges::all_of(terms, shares)) ||
           (at_leaf && terms.size() == 2);
  }

  std::optional<Expr> meet(const std::optional<Expr>& a, const std::optional<Expr>& b) {
    if (!a || !b) return both(a, b);
    return conjunctions_.try_emplace({a->node(), b->node()}, *a && *b).first->second;
  }

  /// One term for all. Its guard holds wherever one of theirs does.
  Term joined(const Terms& terms) {
    Term all{.guard = meet(terms[0].guard, terms[0].near), .unless_zero = terms[0].unless_zero};
    if (terms.size() == 1) return {terms[0].weight, std::nullopt, all.guard, terms[0].value, all.unless_zero};
    const bool alike =
        std::ranges::all_of(terms, [&](const Term& term) { return is_same(term.guard, terms[0].guard); });
    const bool plain = std::ranges::any_of(terms, [](const Term& term) { return !term.near; });
    for (const Term& term : terms) {
      const std::optional<Expr> own = meet(term.guard, term.near);
      all.value = plus(all.value, only_where(alike ? term.near : own, times(term.weight, term.value)));
      if (!is_same(all.guard, own))
        all.guard = all.guard && own ? std::optional(*all.guard || *own) : std::nullopt;
    }
    if (alike && plain) all.guard = terms[0].guard;
    const auto agrees = [&](const Term& term) { return is_same(term.unless_zero, terms[0].unless_zero); };
    if (!std::ranges::all_of(terms, agrees)) all.unless_zero = all.value != 0;
    return all;
  }

  /// Whether a condition may be taken at a neighbour's coordinates, which it may not across a border that
  /// wraps.
  [[nodiscard]] bool is_on_coordinates(const Expr& condition) const {
    return std::ranges::none_of(ir::post_order(condition.node()), [&](const NodeRef& node) {
      const auto wraps = [&](const Borders& borders) {
        return node->axis < std::ssize(borders) && (borders[node->axis].low.mode == BorderMode::wrap ||
                                                    borders[node->axis].high.mode == BorderMode::wrap);
      };
      return node->field || node->array ||
             (node->op == Op::index && std::ranges::any_of(step_.borders, wraps));
    });
  }

  [[nodiscard]] bool has_few_reads(const NodeRef& root) const {
    return std::ranges::count_if(ir::post_order(root), [&](const NodeRef& node) {
             return node->field && step_.active.has(node);
           }) <= 2;
  }

  void pass_on(const NodeRef& operand, const Slope& slope, const Terms& terms) {
    const bool scales = is_uniform(slope.factor);
    // A condition around many reads is cheaper in the one value that they share.
    const bool is_near = slope.when && is_on_coordinates(*slope.when) && has_few_reads(operand);
    for (Term term : scales ? terms : Terms{joined(terms)}) {
      std::optional<Expr>& condition = is_near ? term.near : term.guard;
      condition = meet(condition, slope.when);
      if (scales) {
        term.weight = times(term.weight, slope.factor);
      } else {
        term.value = term.value * slope.factor;
        term.guard = meet(term.guard, std::exchange(term.unless_zero, std::nullopt));
      }
      add(operand, term);
    }
  }

  void pass_on(const NodeRef& node, const Terms& terms) {
    for (std::size_t i = 0; i < node->args.size(); ++i) {
      const NodeRef& operand = node->args[i];
      if (!carries(*node, i) || !step_.active.has(operand)) continue;
      if (node->op == Op::cast && unpacked_type(operand->typed()) == unpacked_type(node->typed())) {
        // The rounding to a half counts as exact, and the adjoint of one is f32.
        for (const Term& term : terms) add(operand, term);
      } else if (node->op == Op::cast) {
        Term term = joined(terms);
        term.value = cast(operand->typed(), times(std::exchange(term.weight, 1), term.value));
        add(operand, term);
      } else if (node->op == Op::sum) {
        pass_on(operand, {value_of(node->args[(i + node->taps.size()) % node->args.size()])}, terms);
      } else {
        pass_on(
            operand,
            slope_of(node->op, i, [&](int which) { return value_of(which < 0 ? node : node->args[which]); }),
            terms);
      }
    }
  }

  /// A node's value in the forward step. A constant is not taped, so that weights can be folded.
  Expr value_of(const NodeRef& node) {
    return node->number && is_float(node->typed()) ? Expr(ir::make_number(*node->number))
                                                   : primal_.of(node, place_);
  }

  const ForwardStep& step_;
  Primal& primal_;
  std::size_t place_;
  std::unordered_map<const ir::Node*, Terms> terms_;
  std::map<std::pair<NodeRef, NodeRef>, Expr> conjunctions_;
};

}  // namespace

Expr Term::whole() const { return only_where(both(guard, near), times(weight, value)); }

Expr plus(const Expr& a, const Expr& b) { return a.number() == 0 ? b : b.number() == 0 ? a : a + b; }

bool is_uniform(const Expr& value) {
  return std::ranges::none_of(ir::post_order(value.node()),
                              [](const NodeRef& node) { return node->field || node->op == Op::index; });
}

Leaves pull_back(const ForwardStep& step, Primal& primal, std::size_t place,
                 const std::vector<std::pair<NodeRef, Term>>& roots) {
  return Puller(step, primal, place).run(roots);
}

}  // namespace stencilc::derivatives
