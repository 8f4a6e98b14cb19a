// Counts from the front the axes that a program counts from the end, now that each statement's rank is known.
// The other builders do so themselves, since they have a field to go by.
#include <fmt/format.h>

#include <map>

#include "builders/build.hpp"
#include "ir/program.hpp"

namespace stencilc::ir {
namespace {

bool runs_from_end(const FieldDecl& field) {
  return is_profile(field) && std::ranges::min(field.options.along) < 0;
}

int rank_of_cells(const Assignment& line) { return (line.block ? line.field : line.grid())->options.rank; }

class AxisResolver {
 public:
  /// The lets that these name are copied for each rank that they are used in.
  explicit AxisResolver(const std::vector<LetPlace>& listed = {}) {
    for (const LetPlace& place : listed) copies_[place.let->let.get()];
  }

  /// `index` counts among `cell_rank` axes, and `extent` among those of the statement.
  NodeRef resolved(const NodeRef& root, int cell_rank, int rank) {
    const auto rule = [=, this](const NodeRef& node, std::vector<NodeRef> args) {
      return node->let ? let(node, args[0], {cell_rank, rank})
                       : leaf(with_args(node, std::move(args)), node->op == Op::index ? cell_rank : rank);
    };
    const auto elsewhere = [=, this](const NodeRef& node) -> NodeRef {
      if (node->op != Op::place) return nullptr;
      std::vector<NodeRef> args;
      for (const NodeRef& arg : node->args)
        args.push_back(
            resolved(arg, args.empty() ? static_cast<int>(node->args.size()) - 1 : cell_rank, rank));
      return with_args(node, std::move(args));
    };
    return rewriters_.try_emplace({cell_rank, rank}, rule, elsewhere).first->second(root);
  }

  /// Those that stand for a listed let.
  [[nodiscard]] std::vector<NodeRef> lets_for(const NodeRef& listed) const {
    std::vector<NodeRef> all;
    const auto& copies = copies_.at(listed->let.get());
    for (const auto& [ranks, copy] : copies) all.push_back(copy);
    return all.empty() ? std::vector{listed} : all;
  }

  /// The new declarations of profiles.
  std::map<std::string, FieldRef> profiles;

 private:
  using Ranks = std::pair<int, int>;

  NodeRef let(const NodeRef& node, const NodeRef& value, Ranks ranks) {
    const auto listed = copies_.find(node->let.get());
    if (value == node->args[0] || listed == copies_.end()) return with_args(node, {value});
    NodeRef& copy = listed->second[ranks];
    if (!copy) copy = make_let(node->let->name, value);
    return copy;
  }

  [[nodiscard]] NodeRef leaf(const NodeRef& node, int rank) const {
    const FieldRef& field = node->field ? node->field : node->array;
    const auto profile = field ? profiles.find(field->name) : profiles.end();
    if (node->axis >= 0 && profile == profiles.end()) return node;
    if (node->axis < -rank)
      fail(node->where, fmt::format("this is taken in {}D, so there is no axis {}", rank, node->axis));
    Node copy = *node;
    copy.axis = from_front(node->axis, rank);
    if (profile != profiles.end()) (copy.field ? copy.field : copy.array) = profile->second;
    return share(std::move(copy));
  }

  std::map<Ranks, Rewriter> rewriters_;
  std::map<const LetDecl*, std::map<Ranks, NodeRef>> copies_;
};

/// The rank of the statements that read a profile at their cells, or else that of the first.
int rank_of_readers(const Program& program, const ProgramField& profile) {
  std::optional<int> rank;
  for (const Assignment& line : program.assignments) {
    const auto reads = [&](const NodeRef& node) {
      return node->field && node->field->name == profile.decl->name;
    };
    if (std::ranges::none_of(at_one_cell(line.roots()), reads)) continue;
    if (rank && *rank != rank_of_cells(line)) {
      fail(line.where,
           fmt::format("'{}' counts its axes from the end, but is read in {}D and in {}D", profile.decl->name,
                       *rank, rank_of_cells(line)),
           "count them from 0");
    }
    rank = rank_of_cells(line);
  }
  return rank ? *rank : program.assignments.empty() ? kMaxRank : rank_of_cells(program.assignments[0]);
}

FieldRef resolved_profile(const Program& program, const ProgramField& profile) {
  const int rank = rank_of_readers(program, profile);
  FieldDecl decl = *profile.decl;
  Dims& along = decl.options.along;
  along = from_front(along, rank);
  decl.options.faces = from_front(decl.options.faces, rank);
  if (std::ranges::any_of(
          along, [&](std::int64_t axis) { return axis < 0 || std::ranges::count(along, axis) > 1; })) {
    fail(profile.where, fmt::format("'{}' is read in {}D, so it cannot run along {}", decl.name, rank,
                                    fmt::join(profile.decl->options.along, ", ")));
  }
  return std::make_shared<const FieldDecl>(std::move(decl));
}

}  // namespace

Expr resolve_axes(const Expr& value, int rank) {
  return Expr(AxisResolver().resolved(value.node(), rank, rank));
}

void resolve_axes(Program& program) {
  AxisResolver resolver(program.lets);
  for (ProgramField& field : program.fields) {
    if (runs_from_end(*field.decl))
      field.decl = resolver.profiles[field.decl->name] = resolved_profile(program, field);
  }
  for (Assignment& line : program.assignments) {
    const int rank = rank_of_cells(line);
    line.rewrite([&](const NodeRef& root) { return resolver.resolved(root, rank, rank); });
  }
  for (const LetPlace& listed : std::exchange(program.lets, {})) {
    for (const NodeRef& let : resolver.lets_for(listed.let)) program.lets.emplace_back(listed).let = let;
  }
}

}  // namespace stencilc::ir
