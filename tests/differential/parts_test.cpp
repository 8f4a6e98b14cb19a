// Random programs on parts of a grid, against the interpreter on the whole, bit for bit.
#include <fmt/format.h>

#include "support/targets.hpp"
#include "values.hpp"

namespace {

struct Solved {
  Case made;
  sc::Program program;
  Arrays before;
  Arrays after;
  sc::RunResult result;
};

sc::Arguments arguments_of(const Arrays& arrays) {
  sc::Arguments arguments;
  for (const auto& [name, array] : arrays) arguments.emplace_back(name, array);
  return arguments;
}

Solved solve(Family family, Dice& dice, bool patch = false) {
  for (;;) {
    try {
      Case made = random_case(family, dice);
      made = with_some_halves(made, static_cast<int>(made.text.size()));
      // These would need the whole grid.
      if (family >= Family::solvers && made.text.find("each ") != std::string::npos) continue;
      if (patch && (made.text.find("reduce ") != std::string::npos ||
                    made.text.find("over cells") != std::string::npos))
        continue;
      // Long enough for parts that have an inside.
      if (family != Family::models && family != Family::waves && made.shape[0] < 50 && dice.chance(50))
        made.shape[0] *= 3;
      Solved solved{made, sc::Program::parse(made.text)};
      const auto layout = dice.pick<sc::Layout>({sc::Layout::c, sc::Layout::soa, sc::Layout::f});
      for (const sc::Field& field : solved.program.fields()) {
        sc::FieldOptions options = field.options();
        options.layout = layout;
        const sc::Array array = solved.before[field.name()] =
            sc::Array::for_field({field.name(), options}, made.shape_of(field));
        scatter_values(array, dice);
        if (made.lists.contains(field.name())) fill_with(array, made.lists.at(field.name()));
        solved.after[field.name()] = array.to_host();
      }
      const sc::Kernel kernel =
          sc::compile(solved.program, {.target = sc::Target::reference(), .math = made.math});
      // Some ordered blocks read other columns, and cannot be split.
      if (family >= Family::columns) std::ignore = sc::grid_fields(kernel);
      solved.result = kernel.run(made.steps, arguments_of(solved.after), {.first_step = 3});
      return solved;
    } catch (const sc::ProgramError&) {
      continue;
    } catch (const sc::ArgumentError&) {
      continue;
    }
  }
}

sc::Kernel kernel_for(const Machine& machine, const Solved& solved, bool scheduled) {
  const Case& made = solved.made;
  sc::Options options = machine.options(!scheduled      ? ""
                                        : machine.gpu() ? made.cuda_schedule
                                                        : made.cpu_schedule);
  options.math = made.math;
  options.threads = 1;
  return sc::compile(solved.program, options);
}

void check_same(const std::string& name, const sc::View& expected, const sc::View& got) {
  INFO(name << ": " << first_difference(expected, got));
  CHECK(sc::same_bits(expected, got));
}

/// Returns whether a pass took several steps.
bool check_on_ranks(const Machine& machine, const Solved& solved, const sc::Decomposition& parts,
                    bool scheduled) {
  const sc::Kernel kernel = kernel_for(machine, solved, scheduled);
  const std::vector<std::string> on_grid = sc::grid_fields(kernel);
  const auto share_of = [&](const sc::Field& field, const Arrays& arrays) -> sc::View {
    const sc::Array& whole = arrays.at(field.name());
    if (std::ranges::count(on_grid, field.name()) == 0) return whole;
    const bool movie = field.options().rank > parts.shape().size();
    return (movie ? parts.stacked(whole.shape()[0]) : parts.within(box_on(field, parts.shape())))
        .part_of(whole);
  };
  Arrays own;
  for (const sc::Field& field : solved.program.fields())
    own[field.name()] = machine.upload(share_of(field, solved.before));
  sc::BoundKernel bound = kernel.bind(arguments_of(own), {.parts = parts});
  const std::string plan = bound.explain(solved.made.steps);
  INFO(plan);
  CHECK(bound.run(solved.made.steps, {.first_step = 3}).states == solved.result.states);
  for (const sc::Field& field : solved.program.fields())
    check_same(field.name(), share_of(field, solved.after), own[field.name()].to_host());
  return plan.find("a pass of 1 step ") == std::string::npos;
}

sc::Array window_of(const sc::Patch& patch, sc::Array array, const sc::Dims& entries) {
  for (int axis = 0; axis < entries.size(); ++axis) {
    std::vector<sc::Sides<std::int64_t>> ranges = patch.ranges(axis);
    for (auto& [low, high] : ranges)
      std::tie(low, high) = std::pair(std::min(low, entries[axis]), std::min(high, entries[axis]));
    sc::Dims shape = array.shape();
    shape[axis] = 0;
    for (const auto& [low, high] : ranges) shape[axis] += high - low;
    const sc::Array joined = sc::Array::empty(array.type(), shape);
    std::int64_t at = 0;
    for (const auto& [low, high] : ranges) {
      sc::copy(joined.slice(axis, at, at + high - low), array.slice(axis, low, high));
      at += high - low;
    }
    array = joined;
  }
  return array;
}

Family textbook_family(int seed) {
  return std::array{Family::columns, Family::staggered, Family::integrations}.at(seed % 3);
}

std::string description(int seed, const Case& made) {
  return fmt::format("seed {}, shape {}, steps {}\n{}", seed, to_string(made.shape), made.steps, made.text);
}

}  // namespace

// tests/ranks starts this with mpirun.
TEST_CASE("random programs give the same bits on several ranks", "[.ranks]") {
  EACH_OF(compiled_machines());
  const auto [first, count] = seeds(machine.gpu() ? 6 : 24);
  const sc::Communicator ranks = sc::Communicator::world();
  int deep = 0;
  for (int seed = first; seed < first + count; ++seed) {
    Dice dice(seed * 8 + ranks.size());
    const Solved solved = solve(seed % 24 >= 18  ? textbook_family(seed)
                                : seed % 9 == 6  ? Family::pushes
                                : seed % 18 == 1 ? Family::numbers
                                : seed % 18 == 8 ? Family::waves
                                : seed % 6 == 5  ? Family::filters
                                : seed % 6 == 4  ? Family::solvers
                                : seed % 6 == 3  ? Family::models
                                : seed % 2 == 0  ? Family::steps
                                                 : Family::sweeps,
                                dice);
    const sc::Dims& shape = solved.made.shape;
    sc::Dims split = sc::Dims::filled(shape.size(), 1);
    const sc::Dims ordered = solved.program.ordered_axes();
    if (ordered.size() == shape.size()) continue;
    for (int left = ranks.size(), factor = 2; left > 1; ++factor) {
      while (left % factor == 0) {
        const int axis = dice.between(0, shape.size() - 1);
        if (std::ranges::count(ordered, axis) > 0) continue;
        split[axis] *= factor;
        left /= factor;
      }
    }
    INFO(description(seed, solved.made) << "rank " << ranks.rank() << " of " << to_string(split));
    const sc::Decomposition parts(shape, {split});
    try {
      deep += check_on_ranks(machine, solved, parts, true) ? 1 : 0;
    } catch (const sc::ScheduleError&) {
      check_on_ranks(machine, solved, parts, false);
    }
  }
  if (count >= 18) CHECK(deep > 0);
}

TEST_CASE("a patch gives the bits of the whole grid", "[patches]") {
  const auto [first, count] = seeds(30);
  for (int seed = first; seed < first + count; ++seed) {
    Dice dice(seed);
    const Solved solved = solve(seed % 30 >= 24  ? textbook_family(seed)
                                : seed % 6 == 5  ? Family::pushes
                                : seed % 12 == 3 ? Family::numbers
                                : seed % 2 == 0  ? Family::steps
                                                 : Family::sweeps,
                                dice, true);
    const sc::Dims& shape = solved.made.shape;
    sc::Dims low;
    sc::Dims high;
    for (const std::int64_t size : shape) {
      const int last = static_cast<int>(size) - 1;
      low.push_back(dice.chance(30) ? 0 : dice.between(0, last));
      high.push_back(dice.chance(30) ? size : dice.between(static_cast<int>(low.back()), last) + 1);
    }
    INFO(description(seed, solved.made) << "from " << to_string(low) << " to " << to_string(high));
    const sc::Kernel kernel = kernel_for(cpu_machine(), solved, false);
    const sc::Patch patch(kernel, shape, low, high, solved.made.steps);
    Arrays windows;
    Arrays all = solved.before;
    for (const std::string& name : sc::grid_fields(kernel))
      all[name] = windows[name] =
          window_of(patch, solved.before.at(name), sc::entries_on(kernel, name, shape));
    CHECK(patch.run(arguments_of(all), 3).states == solved.result.states);
    sc::Dims stop = patch.start();
    for (int axis = 0; axis < shape.size(); ++axis) stop[axis] += high[axis] - low[axis];
    for (const auto& [name, array] : windows)
      check_same(name, solved.after.at(name).box(low, high), array.box(patch.start(), stop));
  }
}
