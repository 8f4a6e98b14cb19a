// Before:  reduce top: max = abs(u);  next u = e    two sweeps in each step
// After:   reduce top: max = abs(u)                 in a run's first step only
//          next u = e;  reduce top: max = abs(e)    one sweep, for the next step
#include <map>

#include "passes/stages.hpp"

namespace stencilc::passes {
namespace {

/// A reduction that takes the next step's values from the statements that make them.
struct Carried {
  ir::Assignment line;
  /// The last of those statements.
  std::size_t after = 0;
};

class Carrier {
 public:
  explicit Carrier(const Staged& staged)
      : staged_(staged), lines_(staged.program.assignments), footprints_(staged.regions.footprints) {}

  std::optional<Carried> carry(std::size_t reduction) {
    const ir::Assignment& line = lines_[reduction];
    // A product's partial results are not added to, but replaced.
    if (!line.field->fold || line.field->fold == Fold::product || !is_regular(reduction)) return std::nullopt;
    if (line.region && line.region->cells) return std::nullopt;
    last_ = 0;
    first_next_ = lines_.size();
    bool possible = true;
    Carried carried{line};
    carried.line.value = ir::Rewriter([&](const ir::NodeRef& node, std::vector<ir::NodeRef> args) {
      const ir::NodeRef later = node->field ? a_step_later(node) : intern_.rebuild(node, std::move(args));
      possible = possible && later && node->op != ir::Op::step;
      return later ? later : node;
    })(line.value);
    carried.after = last_;
    const auto finishes = [&](const ir::Assignment& other) {
      return other.block && other.block->finishes && other.block->finishes->name == line.field->name;
    };
    if (!possible || std::ranges::none_of(std::span(lines_).first(last_), finishes)) return std::nullopt;
    // The `next` values are available only in the loop that computes them.
    for (std::size_t i = std::min(first_next_, last_); i <= last_; ++i) {
      if (!is_regular(i) || footprints_[i].domain != footprints_[reduction].domain) return std::nullopt;
    }
    return carried;
  }

 private:
  [[nodiscard]] bool is_regular(std::size_t line) const {
    return !footprints_[line].irregular() && lines_[line].period == 1;
  }

  /// What a read will see in the next step, as a value at the end of this one. Null if that cannot be
  /// expressed.
  ir::NodeRef a_step_later(const ir::NodeRef& read) {
    const ir::FieldDecl& field = *read->field;
    if (field.view) {
      const bool stays = field.view->time_axis() < 0 &&
                         !staged_.regions.written(staged_.program.field_index(field.view->array));
      return stays ? read : nullptr;
    }
    const int index = staged_.program.field_index(field.name);
    if (!staged_.regions.written(index)) return read;
    if (field.options.temp || read->version != 0 || read->offset != Dims::filled(read->offset.size(), 0))
      return nullptr;
    ir::Node latest = *read;
    ir::NodeRef next;
    for (std::size_t i = 0; i < lines_.size(); ++i) {
      if (!footprints_[i].writes(index)) continue;
      if (lines_[i].block || footprints_[i].push) return nullptr;
      if (lines_[i].component != read->component) continue;
      last_ = std::max(last_, i);
      if (lines_[i].update == ir::Update::plain) {
        latest.version = footprints_[i].version + 1;
      } else if (std::exchange(next, lines_[i].value)) {
        return nullptr;
      } else {
        first_next_ = std::min(first_next_, i);
      }
    }
    return next ? next : intern_(std::move(latest));
  }

  const Staged& staged_;
  const std::vector<ir::Assignment>& lines_;
  const std::vector<analysis::Footprint>& footprints_;
  ir::Interner intern_;
  /// Of the statements that write what the reduction in hand reads.
  std::size_t last_ = 0;
  std::size_t first_next_ = 0;
};

}  // namespace

void carry_reductions(Staged& staged) {
  const std::vector<ir::Assignment>& lines = staged.program.assignments;
  Carrier carrier(staged);
  std::vector<ir::Assignment> opening;
  std::vector<ir::Assignment> rest;
  std::multimap<std::size_t, ir::Assignment> waiting;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    std::optional<Carried> carried = carrier.carry(i);
    (carried ? opening : rest).push_back(lines[i]);
    if (carried) waiting.emplace(carried->after, std::move(carried->line));
    for (auto [own, stop] = waiting.equal_range(i); own != stop; ++own) rest.push_back(own->second);
  }
  if (opening.empty()) return;
  staged.opening = std::ssize(opening);
  opening.insert(opening.end(), rest.begin(), rest.end());
  staged.program.assignments = std::move(opening);
  staged.regions = analysis::find_footprints(staged.program, staged.regions.ghosts);
}

}  // namespace stencilc::passes
