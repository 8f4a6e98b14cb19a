// Checkpoints of a bound kernel. They record all else that decides its results, so that a run cannot go on as
// another by mistake.
#include <fmt/format.h>

#include <cstring>
#include <nlohmann/json.hpp>
#include <numeric>
#include <sstream>

#include "bind/complex.hpp"
#include "cache/digest.hpp"
#include "distributed/checkpoint.hpp"
#include "distributed/part_files.hpp"
#include "kernel_state.hpp"

namespace stencilc {

struct runtime::CheckpointUse {
  std::shared_ptr<system::FileLock> lock;
  /// What the written fields and the states started from, where that is known.
  std::map<std::string, std::string> initial;
};

namespace {

using nlohmann::json;

/// A scalar as a number, and a table as a digest.
std::string parameter_text(const ParamOptions& options, const std::vector<std::uint64_t>& bits) {
  if (!options.shape.empty())
    return cache::digest({{reinterpret_cast<const char*>(bits.data()), bits.size() * sizeof bits[0]}});
  return visit_type(options.type.value_or(Type::f64), [&]<class T>(T value) {
    std::memcpy(&value, bits.data(), sizeof value);
    return fmt::format("{}", +value);
  });
}

class RunRecord {
 public:
  explicit RunRecord(BoundKernel::State& kernel)
      : parts(kernel.launch_options.parts.value_or(Decomposition({1}, {.communicator = Communicator()}))),
        context(kernel.compiled->options.context),
        kernel_(kernel),
        compiled_(*kernel.compiled) {
    if (!kernel.checkpoint) kernel.checkpoint = std::make_shared<runtime::CheckpointUse>();
    parts.communicator().together(
        [&] { synchronize(Device::of(compiled_.options.target), kernel.launch_options.stream, context); });
    for (const Field& field : compiled_.program.fields()) {
      const int index = compiled_.canonical.field_index(field.name());
      if (const auto own = kernel.rank() != nullptr ? kernel.rank()->parts_of(index) : std::nullopt)
        own_parts.emplace(field.name(), *own);
    }
  }

  /// The states' arrays point into `params`.
  [[nodiscard]] RunState written(runtime::ParamBits& params) const {
    RunState state;
    for (const runtime::StateWord& word : compiled_.states) {
      const ir::ParamDecl& param = *compiled_.canonical.params[word.param];
      const Type type = param.options.type.value();
      // Each part has a word of its own.
      state.wholes[param.name] = View(params[word.param].data(), type, {std::ssize(params[word.param])},
                                      {static_cast<std::int64_t>(sizeof(std::uint64_t)) / size_of(type)});
    }
    for (const Field& field : compiled_.program.fields()) {
      const std::string& name = field.name();
      if (compiled_.program.writes(name))
        (is_split(name) ? state.arrays : state.wholes)[name] =
            runtime::as_given(*compiled_.canonical.field(name).decl, array(name));
    }
    return state;
  }

  /// The fields whose sizes follow from the length of the run.
  [[nodiscard]] std::map<std::string, runtime::Rows> series() const {
    std::map<std::string, runtime::Rows> all;
    for (const auto& [field, axis, every] : compiled_.series) {
      if (runtime::is_table(compiled_.canonical, compiled_.regions, field))
        all.try_emplace(compiled_.canonical.fields[field].decl->name,
                        runtime::Rows{axis, every, kernel_.binding.arrays[field].origin[axis]});
    }
    return all;
  }

  /// A field's type, shape and sum, which depend on neither the layout nor the split. Collective.
  [[nodiscard]] std::string summary(const std::string& name) const {
    const runtime::PlacedArray& whole = kernel_.binding.arrays[compiled_.canonical.field_index(name)];
    const Communicator& ranks = parts.communicator();
    std::uint64_t sum = 0;
    ranks.together([&] {
      if (is_split(name) || ranks.rank() == 0)
        sum = runtime::sum_in_c_order(array(name), whole.view.shape(),
                                      is_split(name) ? own_parts.at(name).low() : Dims(), context);
    });
    const std::vector<std::uint64_t> sums = ranks.state().collect(sum);
    return fmt::format("{} {} {:016x}", name_of(whole.view.type()), to_string(whole.view.shape()),
                       std::accumulate(sums.begin(), sums.end(), std::uint64_t{0}));
  }

  /// What some written fields and states hold now. Collective.
  [[nodiscard]] std::map<std::string, std::string> summaries(const std::set<std::string>& names) const {
    std::map<std::string, std::string> all;
    for (const std::string& name : names) {
      const std::vector<ir::ParamRef>& params = compiled_.canonical.params;
      const auto param = std::ranges::find(params, name, &ir::ParamDecl::name);
      if (param != params.end() && (*param)->options.state) {
        all[name] = parameter_text((*param)->options, kernel_.binding.params[param - params.begin()]);
      } else if (compiled_.program.writes(name)) {
        all[name] = summary(name);
      } else {
        throw ArgumentError(fmt::format("'{}' is not a field or a state that the program writes", name));
      }
    }
    return all;
  }

  /// Collective.
  [[nodiscard]] json describe(const std::map<std::string, std::string>& initial) const {
    json run = {{"program", compiled_.program.text()},
                {"options",
                 {{"math", name_of(compiled_.options.math)},
                  {"flush_subnormals", compiled_.options.flush_subnormals ? "on" : "off"}}},
                {"initial", initial}};
    if (!kernel_.reached.empty()) run["reached"] = kernel_.reached;
    for (const char* const kind : {"parameters", "inputs", "origins"}) run[kind] = json::object();
    for (std::size_t i = 0; i < compiled_.canonical.params.size(); ++i) {
      const ir::ParamDecl& param = *compiled_.canonical.params[i];
      if (param.name == ir::kDrawOffset ||
          std::ranges::count(compiled_.states, i, &runtime::StateWord::param) > 0)
        continue;
      run["parameters"][param.name] = parameter_text(param.options, kernel_.binding.params[i]);
    }
    for (const Field& field : compiled_.program.fields()) {
      const std::string& name = field.name();
      run["origins"][name] = to_string(kernel_.binding.arrays[compiled_.canonical.field_index(name)].origin);
      if (!compiled_.program.writes(name)) run["inputs"][name] = summary(name);
    }
    return run;
  }

  const Decomposition parts;
  runtime::OwnParts own_parts;
  const Context context;

 private:
  [[nodiscard]] bool is_split(const std::string& name) const { return own_parts.contains(name); }

  [[nodiscard]] View array(const std::string& name) const {
    const int field = compiled_.canonical.field_index(name);
    return is_split(name) ? kernel_.rank()->arrays[field] : kernel_.binding.arrays[field].view;
  }

  const BoundKernel::State& kernel_;
  const runtime::Compiled& compiled_;
};

/// The first line in which the programs differ, if they do.
std::optional<std::string> program_change(std::string before, const std::string& now) {
  try {
    // Another release may print the same program in another way.
    if (before != now) before = Program::parse(before).text();
  } catch (const ProgramError&) {  // NOLINT(bugprone-empty-catch): then it is another program.
  }
  std::istringstream old_lines(before);
  std::istringstream new_lines(now);
  while (old_lines || new_lines) {
    std::string was;
    std::string is;
    std::getline(old_lines, was);
    std::getline(new_lines, is);
    if (was != is) return fmt::format("the program had '{:.200}', and has '{:.200}'", was, is);
  }
  return std::nullopt;
}

std::vector<std::string> changes_between(const json& before, const json& now) {
  struct Kind {
    const char* member;
    const char* words;
    bool shows_values;
  };
  constexpr std::array<Kind, 5> kKinds = {{{"options", "the option", true},
                                           {"parameters", "the parameter", true},
                                           {"origins", "the origin of", true},
                                           {"inputs", "the input", false},
                                           {"initial", "the initial condition", false}}};
  std::vector<std::string> changes;
  if (const auto change = program_change(before.at("program"), now.at("program"))) changes.push_back(*change);
  for (const auto& [member, words, shows_values] : kKinds) {
    for (const auto& item : now.at(member).items()) {
      const auto is = item.value().get<std::string>();
      const std::string was = before.at(member).value(item.key(), is);
      if (was == is) continue;
      changes.push_back(shows_values && is.size() != cache::kDigestLength
                            ? fmt::format("{} '{}' was {}, and is {}", words, item.key(), was, is)
                            : fmt::format("{} '{}' has other values", words, item.key()));
    }
  }
  return changes;
}

}  // namespace

void note_initial_conditions(BoundKernel& kernel, const std::set<std::string>& names) {
  const RunRecord record(kernel.state());
  kernel.state().checkpoint->initial = record.summaries(names);
}

void save_checkpoint(const std::string& folder, const BoundKernel& kernel) {
  BoundKernel::State& state = kernel.state();
  const RunRecord record(state);
  state.checkpoint->lock = runtime::lock_checkpoint(folder, record.parts.communicator(), true);
  runtime::write_checkpoint(folder, state.next_step, record.written(state.binding.params), record.parts,
                            record.own_parts, record.context, record.describe(state.checkpoint->initial));
}

std::optional<std::int64_t> load_checkpoint(const std::string& folder, BoundKernel& kernel,
                                            const ResumeOptions& options) {
  BoundKernel::State& state = kernel.state();
  const RunRecord record(state);
  auto lock = runtime::lock_checkpoint(folder, record.parts.communicator(), false);
  std::map<std::string, std::string> initial = record.summaries(options.initial);
  std::string reached;
  const auto check = [&](const json& before) {
    if (before.is_null()) return;
    const std::vector<std::string> changes = options.allow_changes && !before.contains("reached")
                                                 ? std::vector<std::string>()
                                                 : changes_between(before, record.describe(initial));
    if (changes.empty()) reached = before.value("reached", "");
    if (!changes.empty() && !options.allow_changes) {
      throw ArgumentError(fmt::format(
          "the checkpoint in {} is that of another run: {}. If the change is meant, give --allow-changes, or "
          "allow_changes in code",
          folder, fmt::join(changes, "; ")));
    }
    initial.merge(before.at("initial").get<std::map<std::string, std::string>>());
  };
  const std::optional<std::int64_t> step =
      runtime::read_checkpoint(folder, record.written(state.binding.params), record.parts, record.own_parts,
                               record.series(), record.context, check);
  *state.checkpoint = {std::move(lock), std::move(initial)};
  if (step) {
    state.repeat_faces();
    state.reached = std::move(reached);
  }
  state.next_step = step.value_or(state.next_step);
  return step;
}

}  // namespace stencilc
