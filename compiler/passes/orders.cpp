// Settles what each read in an ordered block sees. Afterwards that is always what the array holds as it runs.
//
// A plane before the one in hand has had all the block's writes, and one after it none. Where a let still
// needs a value of the plane in hand that has been overwritten, a temp keeps it.
#include <fmt/format.h>

#include "passes/canonical.hpp"

namespace stencilc::passes {
namespace {

using ir::NodeRef;
using Written = std::pair<std::string, Dims>;
using WriteCounts = std::map<Written, int>;

void count_write(const ir::Assignment& line, WriteCounts& writes) {
  if (!line.block && line.update == ir::Update::plain) ++writes[{line.field->name, line.component}];
}

class PlaneOrderer {
 public:
  PlaneOrderer(ir::Program& program, std::span<const ir::Assignment> lines, const WriteCounts& before)
      : program_(program),
        lines_(lines),
        order_(*lines[0].order),
        before_(before),
        after_(before),
        now_(before) {
    for (const ir::Assignment& line : lines) count_write(line, after_);
  }

  void write(std::vector<ir::Assignment>& out) {
    std::vector<ir::Assignment> own;
    std::vector<int> versions;
    for (const ir::Assignment& line : lines_) {
      own.push_back(line);
      own.back().value = ir::Rewriter([&](const NodeRef& node, std::vector<NodeRef> args) {
        return node->field ? settled(*node, line) : intern_.rebuild(node, std::move(args));
      })(line.value);
      versions.push_back(now_[{line.field->name, line.component}]);
      count_write(line, now_);
    }
    for (std::size_t i = 0; i < own.size(); ++i) {
      const auto copy = copies_.find({{own[i].field->name, own[i].component}, versions[i]});
      if (copy != copies_.end() && own[i].update == ir::Update::plain) out.push_back(copy->second);
      out.push_back(std::move(own[i]));
    }
  }

 private:
  /// The condition under which a border turns a read of another plane back into the plane in hand, if it can.
  [[nodiscard]] std::optional<Expr> lands_in_plane(const ir::Node& read, const ir::Assignment& reader) const {
    const std::int64_t offset = read.offset[order_.axis];
    const Sides<Border>& sides = program_.field(read.field->name).borders[order_.axis];
    const BorderMode mode = (offset < 0 ? sides.low : sides.high).mode;
    if (offset == 0 || mode <= BorderMode::constant) return std::nullopt;
    const Field field(read.field);
    // To ask an array for its size or its origin costs the block its kernel for whole columns.
    const bool is_target = read.field->name == reader.field->name && !ir::is_strip(*read.field);
    const Expr size = is_target
                          ? extent(order_.axis) + program_.field(field.name()).extra_faces()[order_.axis]
                          : field.extent(order_.axis);
    const Expr place = index(order_.axis) - field.origin(order_.axis);
    const Expr from_end = offset < 0 ? place : size - 1 - place;
    if (mode == BorderMode::edge) return from_end == 0;
    // On a short axis a read may go round in whole periods. For `reflect` on one cell the period is 0, and
    // so is any remainder by it.
    const std::int64_t distance = std::abs(offset);
    const int repeated = mode == BorderMode::symmetric ? 1 : 0;
    const Expr period = mode == BorderMode::wrap ? size : 2 * (size - 1 + repeated);
    const Expr comes_round = distance % period == 0;
    if (mode == BorderMode::wrap || distance % 2 != repeated) return comes_round;
    return comes_round || (distance - repeated - 2 * from_end) % period == 0;
  }

  NodeRef settled(ir::Node read, const ir::Assignment& reader) {
    const Written component(read.field->name, read.component);
    if (before_[component] == after_[component] || read.offset.size() != reader.field->options.rank)
      return intern_(std::move(read));
    const std::int64_t ahead = order_.backward ? -read.offset[order_.axis] : read.offset[order_.axis];
    if (const std::optional<Expr> own_plane =
            read.version == now_[component] ? std::nullopt : lands_in_plane(read, reader)) {
      ir::Node here = read;
      here.offset[order_.axis] = 0;
      read.version = now_[component];
      const Expr old(settled(std::move(here), reader));
      return select(*own_plane, old, Expr(settled(std::move(read), reader))).node();
    }
    if (ahead != 0) read.version = ahead > 0 ? before_[component] : after_[component];
    if (read.field->options.temp && read.version == 0) {
      ir::fail(
          read.where,
          fmt::format("the temp '{}' is read {}", read.field->name,
                      ahead > 0 ? "in a plane that the block has not reached yet" : "before it is written"),
          "give it values before the block");
    }
    if (ahead != 0 || read.version == now_[component]) return intern_(std::move(read));
    const auto [copy, fresh] = copies_.try_emplace({component, *read.version});
    if (fresh) {
      ir::Node cell = read;
      cell.offset = Dims::filled(read.offset.size(), 0);
      copy->second = {.field = program_.add_temp(*read.field, "old", reader.where, read.field->options.type),
                      .value = intern_(std::move(cell)),
                      .where = reader.where,
                      .order = reader.order};
      // Its reader may have an `over` that takes in the ghost layers.
      if (!read.field->options.temp) copy->second.layers[order_.axis] = 0;
      // The conditions pass has put the walls into the reads.
      program_.fields.back().borders = program_.field(read.field->name).borders;
    }
    std::tie(read.field, read.component, read.version, read.epoch) =
        std::tuple(copy->second.field, Dims(), 1, 0);
    return intern_(std::move(read));
  }

  ir::Program& program_;
  std::span<const ir::Assignment> lines_;
  const ir::Order& order_;
  WriteCounts before_;
  WriteCounts after_;
  WriteCounts now_;
  /// By the component and the version that they keep.
  std::map<std::pair<Written, int>, ir::Assignment> copies_;
  ir::Interner intern_;
};

}  // namespace

void orders(ir::Program& program, Math /*math*/) {
  std::vector<ir::Assignment> out;
  WriteCounts writes;
  for (std::size_t first = 0, stop = 0; first < program.assignments.size(); first = stop) {
    stop = program.ordered_with(first).second;
    const auto lines = std::span(program.assignments).subspan(first, stop - first);
    lines[0].order ? PlaneOrderer(program, lines, writes).write(out) : out.push_back(lines[0]);
    for (const ir::Assignment& line : lines) count_write(line, writes);
  }
  program.assignments = std::move(out);
}

}  // namespace stencilc::passes
