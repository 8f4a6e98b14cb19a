// Writes programs in the text language.
#include <fmt/format.h>

#include <map>

#include "ir/program.hpp"
#include "ir/walk.hpp"
#include "language/precedence.hpp"

namespace stencilc::ir {
namespace {

using language::kTightest;
using language::precedence;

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

std::string components(const Dims& index) {
  return index.empty() ? "" : fmt::format("({})", fmt::join(index, ", "));
}

Text number_text(const Node& node, const Number& number) {
  if (node.type == Type::boolean) return {number.sign() != 0 ? "true" : "false"};
  const std::string text = number.text();
  if (text.find('/') != std::string::npos) return {text, precedence(Op::div)};
  return {text, text.starts_with('-') ? precedence(Op::neg) : kTightest};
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

Text node_text(const Node& node, std::vector<Text> args) {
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
    case Op::let: return std::move(args[0]);
    case Op::shift:
      // A parameter is the same everywhere, and the language gives it no offsets.
      if (node.args[0]->param) return std::move(args[0]);
      return {fmt::format("{}[{}]", bracketed(args[0], kTightest), fmt::join(node.offset, ","))};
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

template <class T, class Show>
std::string per_axis(const std::vector<Sides<T>>& axes, Show show) {
  std::vector<std::string> parts;
  for (const Sides<T>& sides : axes) {
    const std::string low = show(sides.low);
    const std::string high = show(sides.high);
    parts.push_back(low == high ? low : fmt::format("({}, {})", low, high));
  }
  if (std::ranges::count(parts, parts.front()) == std::ssize(parts)) parts.resize(1);
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string border_text(const Border& border) {
  if (border.mode != BorderMode::constant) return std::string(name_of(border.mode));
  return fmt::format("constant({})", print(border.value.node()));
}

std::string field_text(const FieldDecl& field) {
  const FieldOptions& options = field.options;
  return fmt::format("{} {}{}: {}[{}]{}{}\n", options.temp ? "temp" : "field", field.name,
                     components(options.components), name_of(options.type),
                     options.shape.empty() ? fmt::format("{}D", options.rank)
                                           : fmt::format("{}", fmt::join(options.shape, ", ")),
                     options.layout == Layout::f     ? " layout f"
                     : options.layout == Layout::soa ? " layout soa"
                                                     : "",
                     options.strides.empty() ? "" : " strides " + components(options.strides));
}

std::string param_text(const ParamDecl& param) {
  const ParamOptions& options = param.options;
  return fmt::format("param {}{}{}{}\n", param.name, components(options.shape),
                     options.type ? fmt::format(": {}", name_of(*options.type)) : "",
                     options.value ? " = " + print(options.value->node()) : "");
}

std::string region_text(const Region& region) {
  if (region.cells) return region.cells->name();
  const auto bound = [](const std::optional<Expr>& expr) { return expr ? print(expr->node()) : ""; };
  std::vector<std::string> parts;
  parts.reserve(region.slices.size());
  for (const Slice& slice : region.slices) {
    parts.push_back(slice.plane ? bound(slice.start)
                                : fmt::format("{}:{}{}", bound(slice.start), bound(slice.stop),
                                              slice.step == 1 ? "" : fmt::format(":{}", slice.step)));
  }
  return fmt::format("[{}]{}", fmt::join(parts, ", "),
                     region.parity ? fmt::format(" parity {}", *region.parity) : "");
}

class Printer {
 public:
  explicit Printer(const Program& program) : program_(program) {}

  std::string print_all() {
    declarations();
    auto let = program_.lets.begin();
    for (std::size_t place = 0; place < program_.assignments.size(); ++place) {
      for (; let != program_.lets.end() && let->place == place; ++let) {
        const std::string value = expression(let->let->args[0]);
        lets_[let->let->let.get()] = define(let->let->let->name, value);
      }
      assignment(program_.assignments[place]);
    }
    enter(nullptr);
    return std::move(out_);
  }

 private:
  void declarations() {
    for (const ProgramField& field : program_.fields) {
      names_.insert(field.decl->name);
      out_ += field_text(*field.decl);
    }
    for (const ParamRef& param : program_.params) {
      names_.insert(param->name);
      out_ += param_text(*param);
    }
    for (const ProgramField& field : program_.fields) {
      const std::string borders = per_axis(field.borders, border_text);
      if (borders != "none") out_ += fmt::format("boundary {}: {}\n", field.decl->name, borders);
    }
    if (!program_.ghost.empty()) {
      out_ += "ghost " + per_axis(program_.ghost, [](std::int64_t count) { return std::to_string(count); }) +
              "\n";
    }
  }

  void assignment(const Assignment& line) {
    const std::string value = expression(line.value);
    enter(line.region.get());
    out_ += fmt::format("{}{}{}{} = {}\n", region_ != nullptr ? "  " : "",
                        line.update == Update::next ? "next " : "", line.field->name,
                        components(line.component), value);
    if (line.update == Update::plain) ++writes_[{line.field->name, line.component}];
  }

  void enter(const Region* region) {
    if (region == region_) return;
    if (region_ != nullptr) out_ += "}\n";
    if (region != nullptr) out_ += fmt::format("over {} {{\n", region_text(*region));
    region_ = region;
  }

  /// Lets stand outside blocks, where later statements can see them.
  std::string define(const std::string& wish, const std::string& value) {
    std::string name = wish;
    while (!names_.insert(name).second)
      name = fmt::format("{}_{}", wish.substr(0, 200), ++suffixes_[wish] + 1);
    enter(nullptr);
    out_ += fmt::format("let {} = {}\n", name, value);
    return name;
  }

  /// Names the parts that are shared or deep, and gives the rest.
  std::string expression(const NodeRef& root) {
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
          const auto known = lets_.find(node->let.get());
          if (known != lets_.end()) texts[node.get()] = {known->second};
          return known != lets_.end() ? node : nullptr;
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
      Text text = node_text(*node, std::move(args));
      text.depth = depth;
      if (node->version && *node->version != writes_[{node->field->name, node->component}]) {
        text.text += fmt::format("@{}", *node->version);
      }
      if (!node->args.empty() && (uses[node.get()] > 1 || depth > kDeepest))
        text = {define("part", text.text)};
      texts[node.get()] = std::move(text);
    }
    return texts.at(root.get()).text;
  }

  const Program& program_;
  std::string out_;
  const Region* region_ = nullptr;
  std::unordered_set<std::string> names_;
  std::map<std::string, int> suffixes_;
  std::map<const LetDecl*, std::string> lets_;
  std::map<std::pair<std::string, Dims>, int> writes_;
};

}  // namespace

std::string print(const Program& program) { return Printer(program).print_all(); }

std::string print(const NodeRef& node) {
  std::unordered_map<const Node*, Text> texts;
  for (const NodeRef& part : post_order(node)) {
    std::vector<Text> args;
    for (const NodeRef& arg : part->args) args.push_back(texts.at(arg.get()));
    Text text = node_text(*part, std::move(args));
    if (text.text.size() > kLongestAlone && !part->number) text = {"(...)"};
    texts[part.get()] = std::move(text);
  }
  return texts.at(node.get()).text;
}

}  // namespace stencilc::ir
