// Prints the terms that read only strips behind a test, so that cells far from the strips skip them.
#include "codegen/point_printer.hpp"

namespace stencilc::codegen {
namespace {

using ir::NodeRef;
using ir::Op;

/// From so many reads on, a part of a term is worth a test of its own.
constexpr int kStencilReads = 3;

}  // namespace

void PointPrinter::find_strip_terms() {
  struct Reads {
    /// Or -1, if it cannot be such an expression.
    int count = 0;
    std::set<std::string> strips;
    bool alike = true;
  };
  std::unordered_map<const ir::Node*, Reads> all;
  for (const NodeRef& node : ir::post_order(request_.values)) {
    Reads own;
    if (node->field && !node->field->view)
      own = request_.is_strip(*node->field) ? Reads{1, {node->field->name}} : Reads{-1};
    for (const NodeRef& arg : node->args) {
      const Reads& other = all.at(arg.get());
      own.count = own.count < 0 || other.count < 0 ? -1 : std::min(own.count + other.count, kStencilReads);
      if (own.count <= 0 || other.count == 0) continue;
      own.alike =
          own.alike && other.alike && (own.strips.empty() || own.strips == other.strips || own.count == 2);
      own.strips.insert(other.strips.begin(), other.strips.end());
    }
    if (own.count > 0 && (plan::roll(*node) || node->op == Op::div)) own.count = -1;
    if (own.count > 1) strip_terms_.insert(node.get());
    if (own.count == kStencilReads && own.alike) strip_stencils_.insert(node.get());
    all.emplace(node.get(), std::move(own));
  }
}

void PointPrinter::add_guarded(const NodeRef& node) {
  std::map<int, std::pair<Dims, Dims>> reaches;
  const NodeRef far = ir::Rewriter([&](const NodeRef& each, std::vector<NodeRef> args) {
    if (!each->field || each->field->view) return intern_.rebuild(each, std::move(args));
    const Dims offset = plan::in_order(each->offset, request_.order);
    auto& [low, high] = reaches.try_emplace(request_.source_of(*each), offset, offset).first->second;
    for (int axis = 0; axis < offset.size(); ++axis) {
      low[axis] = std::min(low[axis], offset[axis]);
      high[axis] = std::max(high[axis], offset[axis] + (axis == request_.row_axis ? request_.rows - 1 : 0));
    }
    return intern_.number({}, each->typed());
  })(node);
  std::vector<std::string> tests;
  tests.reserve(reaches.size());
  for (const auto& [source, reach] : reaches)
    tests.push_back(fmt::format("at.template meets<{}>({{{{{}}}, {{{}}}}})", source, listed(reach.first),
                                listed(reach.second)));
  std::vector<std::string> results;
  results.reserve(request_.rows);
  for (int row = 0; row < request_.rows; ++row) results.push_back(fmt::format("t{}", variables_++));
  const auto branch = [&](const NodeRef& value) {
    const auto names = names_;
    add_all(std::span(&value, 1), strip_stencils_.contains(value.get()) ? Nodes() : strip_stencils_);
    for (int row = 0; row < request_.rows; ++row) {
      const std::string result = name(at_row(value, row));
      code_ += fmt::format("    {} = {};\n", results[row], result);
    }
    names_ = names;
  };
  code_ += fmt::format("    {} {};\n    if ({}) {{\n", type_name(node->typed(), Width::vector),
                       listed(results), fmt::join(tests, " | "));
  branch(node);
  code_ += "    } else {\n";
  branch(far);
  code_ += "    }\n";
  for (int row = 0; row < request_.rows; ++row) names_[at_row(node, row).get()] = results[row];
}

}  // namespace stencilc::codegen
