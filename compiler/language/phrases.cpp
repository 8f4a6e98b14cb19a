// Writes expressions in the text language.
#include "language/phrases.hpp"

#include <fmt/format.h>

#include "builders/complex.hpp"
#include "ir/program.hpp"
#include "language/precedence.hpp"

namespace stencilc::language {
namespace {

using namespace ir;

/// Parts that are nested deeper get a name, so that the text stays within the parser's limit.
constexpr int kDeepest = 40;
constexpr std::size_t kLongestAlone = 2000;

struct Text {
  std::string text;
  int precedence = kTightest;
  int depth = 0;
};

std::string bracketed(Text part, int least_precedence) {
  return part.precedence < least_precedence ? "(" + part.text + ")" : std::move(part.text);
}

Text number_text(const Node& node, const Number& number) {
  if (node.type == Type::boolean) return {number.sign() != 0 ? "true" : "false"};
  const std::string text = number.text();
  if (text.find('/') != std::string::npos) return {text, precedence(Op::div)};
  return {text, text.starts_with('-') ? precedence(Op::neg) : kTightest};
}

/// "2.0j" or "1.0 - 2.0j", for a complex number that reads back from those.
std::optional<Text> literal_text(const Node& node, const std::vector<Text>& args) {
  const std::optional<Number>& re = node.args[0]->number;
  const std::optional<Number>& im = node.args[1]->number;
  if (!re || !im || !im->finite() || im->sign() == 0 || args[1].precedence == precedence(Op::div))
    return std::nullopt;
  if (re->equals(0)) return Text{args[1].text + "j", args[1].precedence};
  return Text{fmt::format("{} {} {}j", args[0].text, im->sign() < 0 ? '-' : '+',
                          (im->sign() < 0 ? -*im : *im).text()),
              precedence(Op::add)};
}

std::string sum_text(const Node& node, const std::vector<Text>& args) {
  const std::size_t count = node.taps.size();
  std::vector<std::string> parts;
  const bool written_out = args.size() == 2 * count && (count > 1 || node.type);
  for (std::size_t tap = 0; tap < count; ++tap) {
    parts.push_back(written_out ? fmt::format("{} * {}", bracketed(args[tap], precedence(Op::mul)),
                                              bracketed(args[count + tap], precedence(Op::neg)))
                                : fmt::format("[{}]: {}", fmt::join(node.taps[tap], ","), args[tap].text));
  }
  return written_out ? fmt::format("({})", fmt::join(parts, " + "))
                     : fmt::format("correlate({}, {{{}}})", args.back().text, fmt::join(parts, ", "));
}

/// A guard is not written: the selects around it say the same.
Text element_text(const Node& node, const std::vector<Text>& args, const std::optional<std::string>& name) {
  if (node.array && node.array->is_result) return {shown_name(*node.array)};
  std::string text = node.local ? name.value_or(node.local->name) : node.array->name;
  const std::size_t count = node.local ? std::min<std::size_t>(args.size(), 1) : node.array->options.rank;
  for (std::size_t i = 0; i < count; ++i) text += (i == 0 ? ".at(" : ", ") + args[i].text;
  return {text + (count == 0 ? "" : ")") + components(node.component)};
}

Text node_text(const Node& node, std::vector<Text> args, const std::optional<std::string>& name = {}) {
  const OpInfo& op = info(node.op);
  if (node.number) return number_text(node, *node.number);
  switch (node.op) {
    case Op::param: return {node.param->name + components(node.component)};
    case Op::access: {
      const bool moved = node.offset != Dims::filled(node.offset.size(), 0);
      return {node.field->name + (moved ? fmt::format("[{}]", fmt::join(node.offset, ",")) : "") +
              components(node.component)};
    }
    case Op::index:
      if (node.distance != 0) return {fmt::format("(index({}) + {})", node.axis, node.distance)};
      [[fallthrough]];
    case Op::extent: return {fmt::format("{}({})", op.name, node.axis)};
    case Op::step: return {"step"};
    case Op::size:
    case Op::origin: return {fmt::format("{}.{}({})", node.array->name, op.name, node.axis)};
    case Op::local:
    case Op::gather: return element_text(node, args, name);
    case Op::place: {
      std::string text = "(" + args[0].text + ")";
      for (std::size_t i = 1; i < args.size(); ++i) text += (i == 1 ? ".at(" : ", ") + args[i].text;
      return {text + ")"};
    }
    case Op::restriction:
    case Op::prolongation:
      return {fmt::format("{}({}{})", op.name, args[0].text,
                          node.centering == Centering::cell ? ", centering=cell" : "")};
    case Op::tridiagonal:
      return {fmt::format("{}({}, {}, {}, {}, axis={})", op.name, args[0].text, args[1].text, args[2].text,
                          args[3].text, node.axis)};
    case Op::let: return std::move(args[0]);
    case Op::shift:
      // A parameter is the same everywhere, and the language gives it no offsets.
      if (node.args[0]->param) return std::move(args[0]);
      return {fmt::format("{}[{}]", bracketed(args[0], kTightest), fmt::join(node.offset, ","))};
    case Op::complex:
      return literal_text(node, args)
          .value_or(Text{fmt::format("complex({}, {})", args[0].text, args[1].text)});
    case Op::sum: return {sum_text(node, args)};
    case Op::cast: return {fmt::format("{}({})", name_of(node.type.value_or(Type::f64)), args[0].text)};
    default: break;
  }
  if (op.symbol.empty()) {
    std::string text = fmt::format("{}({}", op.name, args[0].text);
    for (std::size_t i = 1; i < args.size(); ++i) text += ", " + args[i].text;
    return {text + ")"};
  }
  const int own = precedence(node.op);
  if (op.arity == 1) return {(node.op == Op::neg ? "-" : "not ") + bracketed(args[0], own + 1), own};
  const bool chains = node.op != Op::pow && op.op_class != OpClass::comparison;
  std::string text = bracketed(std::move(args[0]), chains ? own : own + 1);
  text += node.op == Op::pow ? "^" : fmt::format(" {} ", op.symbol);
  text += bracketed(std::move(args[1]), own + 1);
  return {std::move(text), own};
}

}  // namespace

std::string components(const Dims& index) {
  return index.empty() ? "" : fmt::format("({})", fmt::join(index, ", "));
}

std::string phrase(const NodeRef& root, const Naming& naming) {
  std::unordered_map<const Node*, Text> texts;
  std::unordered_map<const Node*, int> uses;
  std::vector<NodeRef> order;
  Rewriter(
      [&](const NodeRef& node, const std::vector<NodeRef>& args) {
        for (const NodeRef& arg : args) ++uses[arg.get()];
        order.push_back(node);
        return node;
      },
      [&](const NodeRef& node) {
        const std::optional<std::string> name = node->let ? naming.known(*node) : std::nullopt;
        if (name) texts[node.get()] = {*name};
        return name ? node : nullptr;
      })(root);
  for (const NodeRef& node : order) {
    std::vector<Text> args;
    int depth = 0;
    for (const NodeRef& arg : node->args) {
      Text& text = texts.at(arg.get());
      const bool chained = args.empty() && node->args.size() == 2 && node->op != Op::pow &&
                           text.precedence == precedence(node->op) && text.precedence != kTightest;
      depth = std::max(depth, text.depth + (chained ? 0 : 1));
      args.push_back(uses[arg.get()] == 1 ? std::move(text) : text);
    }
    Text text = node_text(*node, std::move(args), node->local ? naming.known(*node) : std::nullopt);
    text.depth = depth;
    if (node->version && naming.is_old(*node)) text.text += fmt::format("@{}", *node->version);
    if (!node->args.empty() && !is_literal(node) && node != root &&
        !(node->array && node->array->is_result) && (uses[node.get()] > 1 || depth > kDeepest))
      text = {naming.define(text.text)};
    texts[node.get()] = std::move(text);
  }
  return texts.at(root.get()).text;
}

}  // namespace stencilc::language

namespace stencilc::ir {

std::string print(const NodeRef& node) {
  using language::Text;
  std::unordered_map<const Node*, Text> texts;
  for (const NodeRef& part : post_order(node)) {
    std::vector<Text> args;
    for (const NodeRef& arg : part->args) args.push_back(texts.at(arg.get()));
    Text text = language::node_text(*part, std::move(args));
    if (text.text.size() > language::kLongestAlone && !part->number) text = {"(...)"};
    texts[part.get()] = std::move(text);
  }
  return texts.at(node.get()).text;
}

}  // namespace stencilc::ir
