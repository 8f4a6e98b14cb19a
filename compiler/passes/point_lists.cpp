// Before:  inject(u, wavelet, at=sources) and record(traces, u, at=receivers) are blocks over whole arrays.
// After:   amounts[level, entry] = ...                   once, before a pass
//          over cells { u += amounts * scale }           in each step
//          over corners { samples = u }                  in each step
//          traces[step + level, point] = ... samples     once, after the pass
#include <fmt/format.h>

#include <map>

#include "passes/views.hpp"

namespace stencilc::passes {
namespace {

class PointLister {
 public:
  explicit PointLister(Staged& staged)
      : staged_(staged), program_(staged.program), regions_(staged.regions) {}

  void run() {
    std::vector<ir::Assignment> lines = program_.assignments;
    for (std::size_t i = 0; i < lines.size(); ++i) {
      const ir::Assignment& line = lines[i];
      const std::size_t first = out_.size();
      const std::pair known(program_.fields.size(), program_.point_lists.size());
      const bool listed = line.points && !regions_.footprints[i].may_fail && is_apart(i) &&
                          (line.points->injects ? add_injection(i, line) : add_recording(i, line));
      if (!listed) {
        program_.fields.resize(known.first);
        program_.point_lists.resize(known.second);
        out_.push_back(line);
      }
      for (const ir::Assignment& own : std::span(out_).subspan(first)) {
        if (own.block || own.update != ir::Update::plain) continue;
        ++writes_[{own.field->name, own.component}];
        for (std::size_t later = i + 1; listed && !own.field->view && later < lines.size(); ++later)
          count_write(own, lines[later]);
      }
    }
    if (program_.point_lists.empty()) return;
    program_.assignments = std::move(before_);
    for (const auto* part : {&out_, &after_})
      program_.assignments.insert(program_.assignments.end(), part->begin(), part->end());
    regions_ = analysis::find_footprints(program_, regions_.ghosts);
  }

 private:
  using Kind = ir::ArrayView::Axis::Kind;

  [[nodiscard]] bool changes(const ir::FieldRef& field) const {
    return regions_.written(program_.field_index(field->name));
  }

  /// Whether the points' grid has a temp of fixed shape. Only then can that grid exist without a field of the
  /// user's.
  [[nodiscard]] bool has_fixed_temp(const ir::Points& points) const {
    return std::ranges::any_of(program_.fields, [&](const ir::ProgramField& field) {
      return field.decl->options.temp && !field.decl->options.shape.empty() && is_on_grid(field.decl, points);
    });
  }

  /// Whether the steps leave the points and their series unchanged, so that they can be handled once for a
  /// whole pass.
  [[nodiscard]] bool is_apart(std::size_t i) const {
    const ir::Points& points = *program_.assignments[i].points;
    if (changes(points.positions) || ir::is_strip(*points.grid) || has_fixed_temp(points)) return false;
    if (points.injects) return !changes(points.series);
    // Each part of a complex series has a recording of its own.
    return regions_.users(program_.field_index(points.series->name)) ==
           points.series->options.components.product();
  }

  ir::NodeRef whole(std::int64_t value) { return intern_.number(ir::Number::from_int(value), Type::i64); }
  ir::NodeRef index(int axis) { return intern_({.op = ir::Op::index, .type = Type::i64, .axis = axis}); }

  ir::NodeRef plus(const ir::NodeRef& value, std::int64_t more) {
    return more == 0 ? value : intern_.op(ir::Op::add, {value, whole(more)}, Type::i64);
  }

  /// How many more entries than the grid has cells a `size` counts.
  [[nodiscard]] std::int64_t faces_in(const std::string& field, int axis) const {
    return program_.field(field).extra_faces()[axis];
  }

  ir::NodeRef element(const ir::FieldRef& array, std::vector<ir::NodeRef> indices,
                      ir::NodeRef guard = nullptr) {
    indices.push_back(guard ? std::move(guard) : intern_.number(ir::Number::from_int(1), Type::boolean));
    return intern_(
        {.op = ir::Op::gather, .args = std::move(indices), .type = array->options.type, .array = array});
  }

  ir::NodeRef at_cell(const ir::FieldRef& field, const Dims& component, std::optional<int> version = {}) {
    return intern_({.op = ir::Op::access,
                    .type = field->options.type,
                    .field = field,
                    .offset = Dims::filled(field->options.rank, 0),
                    .component = component,
                    .version = version.value_or(writes_[{field->name, component}])});
  }

  ir::FieldRef add_hidden(std::string_view kind, const FieldOptions& options) {
    const auto decl = std::make_shared<const ir::FieldDecl>(
        ir::FieldDecl{fmt::format("'{}{}", kind, program_.fields.size()), options});
    program_.fields.push_back({decl, std::vector<Sides<Border>>(options.rank), {}});
    return decl;
  }

  /// Adds the list of the cells around a line's points, and returns it as a region.
  std::shared_ptr<const Region> add_list(std::size_t line, int rank) {
    const ir::FieldRef cells = add_hidden("cells", {.type = Type::i64, .rank = 1, .components = {rank}});
    program_.point_lists.push_back({line, cells->name});
    // A field's constructor would refuse the hidden name.
    Field list("cells", cells->options);
    static_cast<Expr&>(list) = Expr(at_cell(cells, {}));
    return std::make_shared<const Region>(Region{.cells = std::move(list)});
  }

  /// Adds a table for the last list, and returns it with its view.
  std::pair<ir::FieldRef, ir::FieldRef> add_table(Type type, const ir::FieldDecl& grid) {
    const ir::FieldRef table = add_hidden("values", {.type = type, .rank = 2, .temp = true});
    program_.point_lists.back().tables.push_back(table->name);
    return {table, view_field(staged_, {table->name, {{Kind::level}, {Kind::entry}}}, grid)};
  }

  /// The block, for all steps of a pass at once: its first axis counts them. `special` comes first for each
  /// node.
  ir::Assignment for_whole_pass(const ir::Assignment& line, const ir::Rewriter::Rule& special) {
    std::vector<Range> ranges{{0, limits::kDepth}};
    for (const Slice& slice : line.region->slices) ranges.push_back({*slice.start, *slice.stop});
    ir::Assignment block =
        program_.make_block({.actions = line.block->actions, .whole_pass = true}, ranges, line.where);
    block.points = line.points;
    ir::Rewriter rewrite([&](const ir::NodeRef& node, std::vector<ir::NodeRef> args) {
      if (ir::NodeRef own = special ? special(node, args) : nullptr) return own;
      ir::Node copy = *node;
      copy.args = std::move(args);
      copy.axis += node->op == ir::Op::index ? 1 : 0;
      const ir::NodeRef made = intern_(std::move(copy));
      return node->op == ir::Op::step ? intern_.op(ir::Op::add, {made, index(0)}, Type::i64) : made;
    });
    block.rewrite(std::ref(rewrite));
    return block;
  }

  /// The line's reads of the field that `write` writes see one write more.
  void count_write(const ir::Assignment& write, ir::Assignment& line) {
    if (line.block) return;
    line.value = ir::Rewriter([&](const ir::NodeRef& node, std::vector<ir::NodeRef> args) {
      ir::Node copy = *node;
      copy.args = std::move(args);
      if (node->field && node->field->name == write.field->name && node->component == write.component)
        copy.version = node->version.value_or(0) + 1;
      return intern_(std::move(copy));
    })(line.value);
  }

  /// Whether a field has the cells of the grid, so that it can be read at them.
  [[nodiscard]] bool is_on_grid(const ir::FieldRef& field, const ir::Points& points) const {
    const int index = program_.field_index(field->name);
    return index < std::ssize(regions_.group) &&
           regions_.group[index] == regions_.group[program_.field_index(points.grid->name)];
  }

  /// The grid, for its shape alone. A field that a block asks for would have to stay in its own array.
  ir::FieldRef grid_view(const ir::Points& points) {
    const auto field = std::ranges::find_if(program_.fields, [&](const ir::ProgramField& each) {
      return !each.decl->options.temp && !ir::is_strip(*each.decl) && is_on_grid(each.decl, points);
    });
    ir::ArrayView view{field->decl->name};
    for (int axis = 0; axis < points.grid->options.rank; ++axis) view.axes.push_back({Kind::cell, axis});
    return view_field(program_, view, points.grid->options.rank);
  }

  bool add_injection(std::size_t i, const ir::Assignment& line) {
    const ir::Action& store = line.block->actions.back();
    const ir::FieldRef& target = store.target->array;
    const int rank = target->options.rank;
    const std::span place(store.target->args.data(), rank);
    const auto region = add_list(i, rank);
    ir::FieldRef table;
    ir::FieldRef amounts;
    std::tie(table, amounts) = add_table(Type::f64, *target);
    const int pending = --pending_;
    const ir::NodeRef value = ir::Rewriter(
        [&](const ir::NodeRef& node, std::vector<ir::NodeRef> args) {
          if (node->local) return at_cell(amounts, {});
          if (node->op == ir::Op::gather && ir::is_profile(*node->array) && !changes(node->array)) {
            if (const auto read = as_view(program_, *intern_.rebuild(node, args), rank))
              return read_through(program_, *read, *node, intern_);
          }
          if (!node->array || !is_on_grid(node->array, *line.points))
            return intern_.rebuild(node, std::move(args));
          if (node->op != ir::Op::gather && ir::is_strip(*node->array)) return node;
          if (node->op == ir::Op::origin) return whole(0);
          if (node->op == ir::Op::size) {
            return plus(intern_({.op = ir::Op::extent, .type = Type::i64, .axis = node->axis}),
                        faces_in(node->array->name, node->axis));
          }
          if (!std::equal(place.begin(), place.end(), node->args.begin()))
            return intern_.rebuild(node, std::move(args));
          const bool waits = line.block->late && node->array->name == target->name;
          return at_cell(node->array, node->component, waits ? std::optional(pending) : std::nullopt);
        },
        [&](const ir::NodeRef& node) {
          const auto axis = static_cast<int>(std::ranges::find(place, node) - place.begin());
          return axis < rank ? index(axis) : nullptr;
        })(store.values[0]);
    if (std::ranges::any_of(ir::post_order(value),
                            [](const ir::NodeRef& node) { return node->array != nullptr; }))
      return false;
    out_.push_back({line.block->late ? ir::Update::next : ir::Update::plain, target, store.target->component,
                    value, region, line.where});
    ir::Assignment& block = before_.emplace_back(for_whole_pass(line, {}));
    std::vector<ir::Action>& actions = block.block->actions;
    actions.back().target = element(table, {index(0), index(1)});
    actions.back().values = {actions.front().target};
    return true;
  }

  bool add_recording(std::size_t i, const ir::Assignment& line) {
    const int rank = line.points->grid->options.rank;
    const auto is_sampled = [&](const ir::NodeRef& node) {
      return node->op == ir::Op::gather && changes(node->array);
    };
    for (const ir::NodeRef& node : ir::post_order(line.roots())) {
      if (is_sampled(node) && !is_on_grid(node->array, *line.points)) return false;
    }
    const auto region = add_list(i, rank);
    const int axes = line.field->options.rank;
    const ir::FieldRef corners = add_hidden("corners", {.type = Type::i64, .rank = axes + 1});
    program_.point_lists.back().corners = corners->name;
    std::map<std::pair<std::string, Dims>, ir::FieldRef> tables;
    after_.push_back(for_whole_pass(line, [&](const ir::NodeRef& node, const std::vector<ir::NodeRef>& args) {
      if (node->array && node->op != ir::Op::gather && !ir::is_strip(*node->array) &&
          is_on_grid(node->array, *line.points)) {
        ir::Node shape = *node;
        shape.array = grid_view(*line.points);
        const std::int64_t longer =
            faces_in(node->array->name, node->axis) - faces_in(shape.array->view.value().array, node->axis);
        return plus(intern_(std::move(shape)), node->op == ir::Op::size ? longer : 0);
      }
      if (!is_sampled(node) || node->array->name == line.points->series->name) return ir::NodeRef();
      ir::FieldRef& table = tables[{node->array->name, node->component}];
      if (!table) {
        ir::FieldRef samples;
        std::tie(table, samples) = add_table(node->array->options.type, *line.points->grid);
        // A region for each, since a pipeline computes different fields at different times.
        out_.push_back({ir::Update::plain,
                        samples,
                        {},
                        at_cell(node->array, node->component),
                        std::make_shared<const Region>(*region),
                        line.where});
      }
      std::vector<ir::NodeRef> place;
      std::int64_t corner = 0;
      for (int axis = 0; axis < axes; ++axis) place.push_back(index(axis + 1));
      for (int axis = 0; axis < rank; ++axis)
        corner = 2 * corner + (node->args[axis]->op == ir::Op::add ? 1 : 0);
      place.push_back(whole(corner));
      return element(table, {index(0), element(corners, std::move(place))}, args.back());
    }));
    return true;
  }

  Staged& staged_;
  ir::Program& program_;
  analysis::Regions& regions_;
  ir::Interner intern_;
  std::vector<ir::Assignment> before_;
  std::vector<ir::Assignment> out_;
  std::vector<ir::Assignment> after_;
  std::map<std::pair<std::string, Dims>, int> writes_;
  int pending_ = 0;
};

}  // namespace

void list_points(Staged& staged) { PointLister(staged).run(); }

}  // namespace stencilc::passes
