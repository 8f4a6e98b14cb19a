// Writes random draws out as Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). The key is the seed, and
// the counter is the last three coordinates, from the last back, and the step.
#include <map>
#include <numbers>

#include "analysis/feedback.hpp"
#include "passes/canonical.hpp"

namespace stencilc::passes {
namespace {

using ir::NodeRef;
using ir::Op;
using Words = std::array<Expr, 4>;

Expr low(const Expr& x) { return cast(Type::u32, x); }
Expr high(const Expr& x) { return low(shift_right(cast(Type::u64, x), 32)); }
Expr mixed(const Expr& a, const Expr& b) { return bit_xor(a, b); }

Words philox(Words c, Expr key0, Expr key1) {
  for (int round = 0; round < 10; ++round) {
    const Expr first = cast(Type::u64, c[0]) * 0xd2511f53U;
    const Expr second = cast(Type::u64, c[2]) * 0xcd9e8d57U;
    c = {mixed(mixed(high(second), c[1]), key0), low(second), mixed(mixed(high(first), c[3]), key1),
         low(first)};
    key0 = key0 + 0x9e3779b9U;
    key1 = key1 + 0xbb67ae85U;
  }
  return c;
}

Words bits_of(const Expr& seed, int rank, const Expr& count) {
  const auto back = [&](int axes) { return axes < rank ? low(index(rank - 1 - axes)) : low(0); };
  // A float is refused here, as by any bit operation.
  const Expr whole = cast(Type::u64, bit_or(seed, 0));
  Words key{low(whole), high(whole), 0, 0};
  if (rank > 3) key = philox({back(3), back(4), back(5), low(0)}, key[0], key[1]);
  return philox({back(0), rank == 1 ? high(index(0)) : back(1), back(2), low(count)}, key[0], key[1]);
}

/// As many bits as the type has digits, so that it is exact and below 1.
Expr fraction(const Expr& first, const Expr& second, Type type) {
  if (type == Type::f32) return cast(type, cast(Type::i32, shift_right(first, 8))) * pow(Expr(2), -24);
  const Expr upper = cast(type, cast(Type::i32, shift_right(first, 5)));
  const Expr lower = cast(type, cast(Type::i32, shift_right(second, 6)));
  return upper * pow(Expr(2), -27) + lower * pow(Expr(2), -53);
}

class DrawWriter {
 public:
  explicit DrawWriter(Expr count) : count_(std::move(count)) {}

  /// For a cell with `rank` coordinates.
  NodeRef written(const NodeRef& root, int rank, Type type) {
    const auto rule = [=, this](const NodeRef& node, std::vector<NodeRef> args) {
      if (node->op != Op::uniform && node->op != Op::normal) return ir::with_args(node, std::move(args));
      const Words bits = bits_of(Expr(args[0]), rank, count_);
      const Expr first = fraction(bits[0], bits[1], type);
      if (node->op == Op::uniform) return first.node();
      return (sqrt(-2 * log(1 - first)) * cos(2 * std::numbers::pi * fraction(bits[2], bits[3], type)))
          .node();
    };
    // At computed coordinates, such as those of a source, the draw is that of the cell which they name.
    const auto elsewhere = [=, this](const NodeRef& node) -> NodeRef {
      if (node->op != Op::place) return nullptr;
      std::vector<NodeRef> args;
      for (const NodeRef& arg : node->args)
        args.push_back(written(arg, args.empty() ? static_cast<int>(node->args.size()) - 1 : rank, type));
      return ir::with_args(node, std::move(args));
    };
    return rewriters_.try_emplace({rank, type}, rule, elsewhere).first->second(root);
  }

 private:
  Expr count_;
  std::map<std::pair<int, Type>, ir::Rewriter> rewriters_;
};

}  // namespace

void draws(ir::Program& program, Math /*math*/) {
  Expr count = step();
  if (analysis::draws_feed_back(program)) {
    program.params.push_back(std::make_shared<const ir::ParamDecl>(
        ir::ParamDecl{std::string(ir::kDrawOffset), {.type = Type::i64, .value = Expr(0)}}));
    count = count + Expr(ir::share({.op = Op::param, .param = program.params.back()}));
  }
  DrawWriter writer(count);
  for (ir::Assignment& line : program.assignments) {
    const Type type = unpacked_type(line.field->options.type) == Type::f32 ? Type::f32 : Type::f64;
    line.rewrite([&](const NodeRef& root) { return writer.written(root, line.field->options.rank, type); });
  }
}

}  // namespace stencilc::passes
