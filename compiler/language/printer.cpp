// Writes programs in the text language.
#include <fmt/format.h>

#include <map>

#include "builders/build.hpp"
#include "ir/program.hpp"
#include "ir/walk.hpp"
#include "language/phrases.hpp"

namespace stencilc::ir {
namespace {

using language::components;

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

std::string field_text(const FieldDecl& field) {
  const FieldOptions& options = field.options;
  return fmt::format("{} {}{}: {}[{}]{}{}{}{}{}\n", options.temp ? "temp" : "field", field.name,
                     components(options.components), name_of(options.type),
                     options.shape.empty() ? fmt::format("{}D", options.rank)
                                           : fmt::format("{}", fmt::join(options.shape, ", ")),
                     options.faces.empty() ? "" : fmt::format(" faces {}", fmt::join(options.faces, ", ")),
                     options.along.empty() ? "" : fmt::format(" along {}", fmt::join(options.along, ", ")),
                     options.within.empty() ? "" : " within " + print(options.within),
                     options.layout == Layout::f     ? " layout f"
                     : options.layout == Layout::soa ? " layout soa"
                                                     : "",
                     options.strides.empty() ? "" : " strides " + components(options.strides));
}

std::string param_text(const ParamDecl& param) {
  const ParamOptions& options = param.options;
  return fmt::format("{} {}{}{}{}\n", options.state ? "state" : "param", param.name,
                     components(options.shape),
                     options.type ? fmt::format(": {}", name_of(*options.type)) : "",
                     options.value ? " = " + print(options.value->node()) : "");
}

std::string region_text(const Region& region) {
  if (region.cells) return region.cells->name();
  return print(region.slices) + (region.parity ? fmt::format(" parity {}", *region.parity) : "");
}

class Printer {
 public:
  explicit Printer(const Program& program) : program_(program) {}

  std::string print_all() {
    declarations();
    auto let = program_.lets.begin();
    for (std::size_t place = 0; place < program_.assignments.size(); ++place) {
      for (; let != program_.lets.end() && let->place == place; ++let) {
        enter_blocks(let->integration.get(), let->order.get());
        const std::string value = expression(let->let->args[0]);
        lets_[let->let->let.get()] = define(let->let->let->name, value);
      }
      const Assignment& line = program_.assignments[place];
      enter_blocks(line.integration.get(), line.order.get());
      assignment(line);
    }
    enter_blocks(nullptr, nullptr);
    enter(nullptr);
    return std::move(out_);
  }

 private:
  void declarations() {
    std::string fields;
    std::string params;
    bool strips = false;  // Their boxes may use parameters.
    for (const ProgramField& field : program_.fields) {
      names_.insert(field.decl->name);
      strips = strips || is_strip(*field.decl);
    }
    std::unordered_set<std::string> declared;
    for (const ProgramField& field : program_.fields) declare(*field.decl, declared, fields);
    for (const ParamRef& param : program_.params) {
      names_.insert(param->name);
      params += param_text(*param);
    }
    out_ += strips ? params + fields : fields + params;
    for (const ProgramField& field : program_.fields) {
      const std::string borders =
          per_axis(field.borders, [this](const Border& border) { return border_text(border); });
      if (borders != "none") out_ += fmt::format("boundary {}: {}\n", field.decl->name, borders);
    }
    if (!program_.ghost.empty()) {
      out_ += "ghost " + per_axis(program_.ghost, [](std::int64_t count) { return std::to_string(count); }) +
              "\n";
    }
  }

  /// A temp that is like a field comes after it.
  void declare(const FieldDecl& field, std::unordered_set<std::string>& declared, std::string& text) const {
    if (is_hidden(field) || !declared.insert(field.name).second) return;
    const std::string& model = field.options.like;
    if (!model.empty()) declare(*program_.field(model).decl, declared, text);
    if (model.empty() || field.name.find('\'') != std::string::npos) {
      text += field_text(field);
      return;
    }
    const FieldOptions& other = program_.field(model).decl->options;
    FieldOptions alike = other;
    std::tie(alike.temp, alike.strides, alike.like) = std::tuple(true, Dims(), model);
    const std::string own = alike == field.options ? "temp " + field.name + "\n" : field_text(field);
    text += fmt::format("{} like {}\n", own.substr(0, own.size() - 1), model);
  }

  std::string border_text(const Border& border) {
    if (!border.has_value()) return std::string(name_of(border.mode));
    // Each side names its parts alike, so that equal sides have equal text.
    const auto before = std::pair(names_, suffixes_);
    std::vector<std::string> values;
    for (const Expr& weight : border.weights) values.push_back(inline_expression(weight.node()));
    values.push_back(inline_expression(border.value.node()));
    std::tie(names_, suffixes_) = before;
    return fmt::format("{}({})", name_of(border.mode), fmt::join(values, ", "));
  }

  [[nodiscard]] std::string margin() const { return std::string(2 * visible_lets_.size(), ' '); }

  void open(const std::string& head) {
    out_ += margin() + head + " {\n";
    visible_lets_.push_back(lets_);
  }

  void close() {
    lets_ = std::move(visible_lets_.back());
    visible_lets_.pop_back();
    out_ += margin() + "}\n";
  }

  void enter_blocks(const Integration* integration, const Order* order) {
    if (integration == integration_ && order == order_) return;
    enter(nullptr);
    if (std::exchange(order_, order) != nullptr) close();
    if (integration != integration_) {
      if (std::exchange(integration_, integration) != nullptr) close();
      if (integration != nullptr)
        open(fmt::format("integrate {} by {}", name_of(integration->method),
                         inline_expression(integration->dt)));
    }
    if (order != nullptr) open(fmt::format("{} {}", order->backward ? "backward" : "forward", order->axis));
  }

  void assignment(const Assignment& line) {
    if (line.block) return block(line);
    std::string value = expression(line.compound ? line.value->args[1] : line.value);
    if (line.scan) {
      value = fmt::format("scan({}, op={}, axis={}, exclusive={}{})", value, name_of(line.scan->op),
                          line.scan->axis, line.scan->exclusive, line.scan->reverse ? ", reverse=true" : "");
    }
    enter(line.region.get());
    const std::string target = (line.field->state ? line.field->state->name : line.field->name) +
                               (line.offset.empty() ? "" : fmt::format("[{}]", fmt::join(line.offset, ","))) +
                               components(line.component);
    out_ += margin();
    if (const std::optional<Points>& points = line.points) {
      out_ += points->injects
                  ? fmt::format("inject({}, {}, at={}, scale={})\n", target, points->series->name,
                                points->positions->name, value)
                  : fmt::format("record({}, {}, at={})\n", target, value, points->positions->name);
    } else if (line.snapshot) {
      out_ += fmt::format("record({}, {}, every={})\n", target, value, line.snapshot->every);
    } else if (line.field->fold) {
      out_ +=
          fmt::format("reduce {}: {} = {}\n", line.field->result->name, name_of(*line.field->fold), value);
    } else {
      constexpr std::array kUpdates = {"", "next ", "rate "};
      constexpr std::array kPlanes = {"", "  # in the first plane", "  # in all but the first plane",
                                      "  # in the last plane", "  # in all but the last plane"};
      out_ += fmt::format("{}{} {}= {}{}\n", kUpdates.at(static_cast<std::size_t>(line.update)), target,
                          line.compound ? info(line.value->op).symbol : "", value,
                          kPlanes.at(static_cast<std::size_t>(line.planes)));
    }
    if (line.update == Update::plain) ++writes_[{line.field->name, line.component}];
  }

  void enter(const Region* region) {
    if (region == region_) return;
    if (region_ != nullptr) close();
    if (region != nullptr) open("over " + region_text(*region));
    region_ = region;
  }

  void block(const Assignment& line) {
    enter(nullptr);
    if (line.block->finishes) {
      out_ += fmt::format("# {} is known from here on.\n", line.block->finishes->result->name);
      return;
    }
    std::vector<std::string> axes;
    for (const Slice& slice : line.region->slices) {
      coordinates_.push_back(fresh_name(std::string(1, "ijklmn"[axes.size()])));
      axes.push_back(line.block->aligned.empty()
                         ? fmt::format("{} in {}..{}", coordinates_.back(), print(slice.start->node()),
                                       print(slice.stop->node()))
                         : coordinates_.back());
    }
    out_ += fmt::format("{}each {}{} {{\n", margin(), fmt::join(axes, ", "),
                        line.block->aligned.empty() ? "" : " in " + line.block->aligned[0]->name);
    actions(line.block->actions, margin() + "  ");
    out_ += margin() + "}\n";
    for (const std::string& name : std::exchange(coordinates_, {})) names_.erase(name);
  }

  void actions(const std::vector<Action>& all, const std::string& indent) {
    for (const Action& action : all) {
      out_ += indent + head(action);
      if (!action.is_loop() && action.kind != Action::Kind::branch) {
        out_ += "\n";
        continue;
      }
      out_ += " {\n";
      actions(action.body, indent + "  ");
      if (!action.otherwise.empty()) out_ += indent + "} else {\n";
      actions(action.otherwise, indent + "  ");
      out_ += indent + "}\n";
    }
  }

  std::string head(const Action& action) {
    using enum Action::Kind;
    std::vector<std::string> values;
    values.reserve(action.values.size());
    for (const NodeRef& value : action.values) values.push_back(inline_expression(value));
    const Node* target = action.target.get();
    if (action.kind == define && target->let)
      return fmt::format("let {} = {}", lets_[target->let.get()] = fresh_name(target->let->name), values[0]);
    if (action.kind == define || action.kind == count)
      locals_[target->local.get()] = fresh_name(target->local->name);
    switch (action.kind) {
      case define: {
        const LocalDecl& local = *target->local;
        const std::optional<Type> type = target->type ? target->type : local.type;
        return fmt::format("var {}{}{} = {}", locals_[&local],
                           local.size > 0 ? fmt::format("[{}]", local.size) : "",
                           type ? fmt::format(": {}", name_of(*type)) : "", values[0]);
      }
      case set:
      case store: return fmt::format("{} = {}", element(action.target), values[0]);
      case atomic:
        return fmt::format("{}{}({}, {})", action.result ? element(action.result) + " = " : "",
                           name_of(action.atomic), element(action.target), fmt::join(values, ", "));
      case branch: return "if " + values[0];
      case repeat: return "while " + values[0];
      case count: {
        // With constant bounds, the text would be unrolled.
        const bool constant = action.values[0]->number && action.values[1]->number;
        return fmt::format("for {} in {}..{}", element(action.target), values[0],
                           constant ? fmt::format("i64({})", values[1]) : values[1]);
      }
      case leave: break;
    }
    return "break";
  }

  std::string element(const NodeRef& target) {
    if (!target->is_indexed()) return inline_expression(target);
    std::vector<std::string> index(target->local ? 1 : target->array->options.rank);
    for (std::size_t axis = 0; axis < index.size(); ++axis)
      index[axis] = inline_expression(target->args[axis]);
    return fmt::format("{}.at({}){}", target->local ? locals_[target->local.get()] : target->array->name,
                       fmt::join(index, ", "), components(target->component));
  }

  std::string fresh_name(const std::string& wish) {
    std::string name = wish;
    while (!names_.insert(name).second)
      name = fmt::format("{}_{}", wish.substr(0, 200), ++suffixes_[wish] + 1);
    return name;
  }

  /// Lets stand outside `over` blocks, where later statements can see them.
  std::string define(const std::string& wish, const std::string& value) {
    std::string name = fresh_name(wish);
    enter(nullptr);
    out_ += fmt::format("{}let {} = {}\n", margin(), name, value);
    return name;
  }

  std::string phrase(const NodeRef& root, std::function<std::string(const std::string&)> name_part) {
    const auto known = [this](const Node& node) -> std::optional<std::string> {
      if (node.local) return locals_[node.local.get()];
      const auto let = lets_.find(node.let.get());
      return let == lets_.end() ? std::nullopt : std::optional(let->second);
    };
    const auto is_old = [this](const Node& node) {
      const bool in_plane = order_ == nullptr || node.offset[order_->axis] == 0;
      return in_plane && *node.version != writes_[{node.field->name, node.component}];
    };
    return language::phrase(root, {known, std::move(name_part), is_old});
  }

  std::string expression(const NodeRef& root) {
    return phrase(root, [this](const std::string& text) { return define("part", text); });
  }

  /// In a block a let is computed where it stands, so parts are named within the expression.
  std::string inline_expression(const NodeRef& root) {
    std::vector<std::string> parts;
    const std::string text = phrase(root, [&](const std::string& part) {
      std::string name = fresh_name("part");
      parts.push_back(fmt::format("{} = {}", name, part));
      return name;
    });
    return parts.empty() ? text : fmt::format("let({}: {})", fmt::join(parts, ", "), text);
  }

  const Program& program_;
  std::string out_;
  const Region* region_ = nullptr;
  const Order* order_ = nullptr;
  const Integration* integration_ = nullptr;
  std::unordered_set<std::string> names_;
  std::map<std::string, int> suffixes_;
  std::map<const LetDecl*, std::string> lets_;
  /// Those from before each block that is open.
  std::vector<std::map<const LetDecl*, std::string>> visible_lets_;
  std::map<const LocalDecl*, std::string> locals_;
  std::vector<std::string> coordinates_;
  std::map<std::pair<std::string, Dims>, int> writes_;
};

}  // namespace

std::string print(const Program& program) { return Printer(program).print_all(); }

}  // namespace stencilc::ir
