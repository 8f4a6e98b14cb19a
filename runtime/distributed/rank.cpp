#include "distributed/rank.hpp"

#include <fmt/format.h>

#include <cstring>

#include "cpu/team.hpp"
#include "distributed/part_files.hpp"
#include "stencilc/context.hpp"
#include "system/library.hpp"

namespace stencilc::runtime {

namespace {

/// The largest part that is run in a working copy. A larger one loses little time to its slabs, and the copy
/// would take too much memory.
constexpr std::int64_t kMostCopiedBytes = std::int64_t{256} << 20;
/// Copying a part in and out costs as much as the slabs do when a run's halos add up to this share of the
/// part.
constexpr double kShareWorthACopy = 1.0 / 8;

std::int64_t most_copied_bytes() {
  const std::string text = system::environment("STENCILC_MPI_COPY_SIZE");
  try {
    return text.empty() ? kMostCopiedBytes : parse_size(text);
  } catch (const ArgumentError& error) {
    throw ArgumentError(fmt::format("STENCILC_MPI_COPY_SIZE is wrong: {}", error.what()));
  }
}

double share_of(const analysis::Margin& halo, const Decomposition& parts, const Dims& wraps) {
  double share = 0;
  for (int axis = 0; axis < wraps.size() && parts.shape().product() > 0; ++axis) {
    const std::int64_t count = parts.split()[axis];
    const std::int64_t layers = count > 2 || wraps[axis] != 0 ? halo.low[axis] + halo.high[axis]
                                                              : std::max(halo.low[axis], halo.high[axis]);
    share += static_cast<double>(layers * count) / static_cast<double>(parts.shape()[axis]);
  }
  return share;
}

Decomposition with_faces(const Decomposition& cells, const ir::Program& program) {
  const int rank = cells.shape().size();
  return cells.within({Dims::filled(rank, 0), sum_of(cells.shape(), program.extra_faces(rank))});
}

void check_split(const analysis::Locality& locality, Dims split) {
  for (int axis = 0; axis < std::min(locality.rank, split.size()); ++axis) {
    if (locality.ordered[axis] == 0 || split[axis] == 1) continue;
    throw ArgumentError(
        fmt::format("the split {} cuts axis {}, whose planes the program takes in order\n  note: give the "
                    "split {}, in which a 0 leaves the choice open",
                    to_string(split), axis, to_string(locality.ordered)));
  }
}

}  // namespace

Rank::Rank(const Compiled& compiled, const Arguments& arguments, const LaunchOptions& given, Binding& binding)
    : parts(with_faces(given.parts.value(), compiled.canonical)),
      launch(given),
      whole(binding),
      options(compiled.options),
      compiled_(compiled) {
  Communicator::State& ranks = parts.communicator().state();
  ranks.agree(nullptr, false,
              fmt::format("{}{}{}{}", compiled.program.text(), name_of(options.math),
                          options.flush_subnormals, facts_of(parts)),
              "the program, its options or the grid");
  std::string shapes;
  std::int64_t room = 0;
  ranks.together([&] {
    if (launch.grid) throw ScheduleError("a manual grid cannot cover the several boxes that a rank computes");
    locality = analysis::find_locality(compiled.canonical, compiled.regions);
    check_split(locality, parts.split());
    GridWindow window = window_over(locality, parts.shape(), brick_of(parts));
    window.repeats_faces = true;
    std::tie(binding, arrays) = bind_part(compiled, locality, arguments, window);
    for (const PlacedArray& array : whole.arrays)
      shapes += to_string(array.view.shape()) + to_string(array.origin);
    halo_share_ =
        share_of(analysis::find_halos(compiled.canonical, compiled.regions, locality, cut_axes(), 1).window,
                 parts, locality.wraps);
    room = most_copied_bytes();
    for (std::size_t field = 0; field < arrays.size(); ++field) {
      if (arrays[field].rank() > 0 && locality.has(compiled.canonical.fields[field].decl))
        room -= arrays[field].size() * size_of(arrays[field].type());
    }
  });
  ranks.agree(nullptr, false, shapes, "the arrays that are not on the grid, which each must have whole");
  may_copy_ = ranks.largest(room < 0 || options.target.backend != Backend::cpu ? 1 : 0) == 0;
  std::vector<int> inputs;
  for (const Field& field : compiled.program.fields()) {
    const std::string& name = field.name();
    if (locality.fields.contains(name) || (compiled.program.writes(name) && !compiled.program.reads(name)))
      continue;
    inputs.push_back(compiled.canonical.field_index(name));
    const auto argument = std::ranges::find(arguments, name, &Argument::name);
    const bool fixed = argument == arguments.end() || std::holds_alternative<Table>(argument->value);
    if (ranks.largest(fixed ? 0 : 1) != 0) editable_.push_back(inputs.back());
  }
  agree_on_wholes(inputs);
  for (const View& array : arrays) orders.push_back(memory_order(array));
  ranks.transport->broadcast(orders.data(), orders.size() * sizeof(Dims), 0);
  options.target.processes = ranks.transport->local_size;
  if (compiled.all_threads && system::environment("OMP_NUM_THREADS").empty())
    options.threads = std::max(cpu::default_threads() / ranks.sharing_cores, 1);
}

Dims Rank::cut_axes() const {
  Dims cut = parts.split();
  for (std::int64_t& count : cut) count = count > 1 ? 1 : 0;
  return cut;
}

bool Rank::copies_for(std::int64_t steps) const {
  return may_copy_ && steps >= kManySteps && static_cast<double>(steps) * halo_share_ >= kShareWorthACopy;
}

void Rank::agree_on_wholes(const std::vector<int>& fields) const {
  Communicator::State& ranks = parts.communicator().state();
  if (ranks.transport->size == 1) return;
  for (const int field : fields) {
    const View& array = whole.arrays[field].view;
    std::uint64_t sum = 0;
    std::exception_ptr failure;
    try {
      synchronize(array.device(), launch.stream, options.context);
      sum = sum_in_c_order(array, array.shape(), {}, options.context);
    } catch (...) {
      failure = std::current_exception();
    }
    ranks.agree(
        failure, false, std::to_string(sum),
        fmt::format("the values of '{}', which is not on the grid, so each must have the same whole array",
                    compiled_.canonical.fields[field].decl->name));
  }
}

std::string Rank::parameter_facts() const {
  std::string facts;
  for (const std::vector<std::uint64_t>& bits : whole.params)
    facts += fmt::format(" {}", fmt::join(bits, ","));
  return facts;
}

RunOptions Rank::agree_on_run(std::int64_t steps, std::int64_t first_step, const RunOptions& given) const {
  Communicator::State& ranks = parts.communicator().state();
  std::string facts = fmt::format("{} {} {}", steps, first_step, given.every);
  if (given.until)
    facts += fmt::format(" {} {} {}", given.until->reduction, static_cast<int>(given.until->test),
                         given.until->limit);
  const bool calls_back = ranks.agree(nullptr, given.callback != nullptr, facts + parameter_facts(),
                                      "the steps, the parameters or the options of the run");
  agree_on_wholes(editable_);
  // The run goes on only if every rank's callback allows it.
  const auto for_all = [&ranks](const std::function<bool(std::int64_t)>& ask) {
    return [&ranks, &ask](std::int64_t done) {
      bool stop = false;
      ranks.together([&] { stop = ask && !ask(done); });
      return ranks.largest(stop ? 1 : 0) == 0;
    };
  };
  RunOptions shared = given;
  shared.progress = for_all(given.progress);
  if (!calls_back) return shared;
  shared.callback = [this, &ranks, ask = for_all(given.callback)](std::int64_t done) {
    if (!ask(done)) return false;
    ranks.agree(nullptr, false, parameter_facts(), "the parameters that their callbacks have set");
    agree_on_wholes(editable_);
    return true;
  };
  return shared;
}

Brick Rank::written(int field) const {
  Brick hull{parts.shape(), Dims::filled(locality.rank, 0)};
  for (std::size_t i = 0; i < whole.cells.size(); ++i) {
    const analysis::Box& box = whole.cells[i].box;
    if (!compiled_.regions.footprints[i].writes(field) || box.empty()) continue;
    if (compiled_.canonical.assignments[i].points || compiled_.regions.footprints[i].push)
      return cells_of(whole, field);
    for (int axis = 0; axis < locality.rank; ++axis) {
      hull.low[axis] = std::min(hull.low[axis], box.low[axis]);
      hull.high[axis] = std::max(hull.high[axis], box.high[axis]);
    }
  }
  return hull;
}

std::optional<Decomposition> Rank::parts_of(int field) const {
  const ir::FieldRef& decl = compiled_.canonical.fields[field].decl;
  if (locality.movies.contains(decl->name)) {
    const Dims& shape = whole.arrays[field].view.shape();
    return parts.within({Dims::filled(locality.rank, 0), shape.sub(1, locality.rank + 1)}).stacked(shape[0]);
  }
  if (!locality.has(decl)) return std::nullopt;
  const auto [low, high] = cells_of(whole, field);
  return parts.within({low, high});
}

void Rank::share_series(std::int64_t first, std::int64_t stop) const {
  const ir::Program& program = compiled_.canonical;
  Communicator::State& ranks = parts.communicator().state();
  const Brick own = brick_of(parts);
  for (const ir::Assignment& line : program.assignments) {
    if (!line.points || line.points->injects || first == stop) continue;
    const PlacedArray& series = whole.arrays[program.field_index(line.points->series->name)];
    const View rows = series.view.slice(0, first - series.origin[0], stop - series.origin[0]);
    const int bytes =
        size_of(rows.type()) * static_cast<int>(line.points->series->options.components.product());
    Array values;
    ranks.together([&] {
      values = Array::empty(rows.type(), rows.shape());
      copy(values, rows, launch.stream, options.context);
      const std::vector<Dims> points = cells_below(program, whole, line);
      for (std::int64_t point = 0; point < std::ssize(points); ++point) {
        for (std::int64_t row = 0; !own.holds(points[point]) && row < stop - first; ++row)
          std::memset(static_cast<char*>(values.data()) + (row * std::ssize(points) + point) * bytes, 0,
                      bytes);
      }
    });
    ranks.transport->unite(values.data(), values.size() * size_of(values.type()));
    ranks.together([&] { copy(rows, values, launch.stream, options.context); });
  }
}

}  // namespace stencilc::runtime
