// Random programs, shapes, layouts and schedules, against the interpreter, bit for bit.
// STENCILC_TEST_SEEDS=FIRST:COUNT runs other seeds.
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <numeric>
#include <regex>

#include "architectures.hpp"
#include "generator.hpp"
#include "support/quick_plans.hpp"
#include "support/targets.hpp"
#include "values.hpp"

namespace {

/// Where a field lies within a larger block of memory, whose other cells must not change.
struct Placement {
  sc::Array initial;
  std::function<sc::View(const sc::View&)> cut;
};

/// Host memory that ends, or starts, at a page that cannot be touched.
std::shared_ptr<char> guarded(std::size_t bytes, bool at_end) {
  const std::size_t page = getpagesize();
  const std::size_t pages = (bytes + page - 1) / page * page;
  auto* base =
      static_cast<char*>(mmap(nullptr, pages + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(base + page, pages, PROT_READ | PROT_WRITE);
  return {base + page + (at_end ? pages - bytes : 0), [=](char*) { munmap(base, pages + 2 * page); }};
}

Placement place(const sc::Field& field, const sc::Dims& spatial, sc::Layout layout, Dice& dice) {
  const sc::FieldOptions& options = field.options();
  const int axis = dice.between(0, spatial.size() - 1);
  const int kind = dice.between(0, 15);
  sc::Dims shape = spatial.concat(options.components);
  const std::int64_t n = shape[axis];
  shape[axis] = kind == 0 ? 2 * n : kind == 1 ? n + 3 : n;
  if (dice.chance(5)) layout = dice.pick<sc::Layout>({sc::Layout::c, sc::Layout::f});
  Placement placement{
      sc::Array::empty(options.type, shape, {.layout = layout, .component_axes = options.components.size()})};
  scatter_values(placement.initial, dice);
  placement.cut = [=](const sc::View& whole) {
    return kind == 0   ? whole.slice(axis, 0, 2 * n, 2)
           : kind == 1 ? whole.slice(axis, 1, n + 1)
           : kind == 2 ? whole.flipped(axis)
                       : whole;
  };
  return placement;
}

/// Which plans take a run's steps.
enum class Course : std::uint8_t { best, quick, quick_then_best };

/// Adds to `plan` the course that the run has taken.
sc::RunResult run_quickly(const sc::Kernel& kernel, const sc::Arguments& arguments, std::int64_t steps,
                          Course course, std::string& plan) {
  std::optional<HeldBackgroundTasks> held(std::in_place);
  start_quickly(kernel);
  sc::BoundKernel bound = kernel.bind(arguments);
  bound.prepare(steps, false);
  const bool began_quickly = is_on_quick_plan(bound, steps);
  sc::RunOptions options{.first_step = 3};
  if (course == Course::quick_then_best) {
    options.progress = [&](std::int64_t) {
      held.reset();
      const HeldBackgroundTasks all_done;
      return true;
    };
  }
  sc::RunResult result = bound.run(steps, options);
  if (began_quickly) plan += is_on_quick_plan(bound, steps) ? "\nran on a quick plan" : "\nchanged over";
  return result;
}

Arrays run(const Machine& machine, const sc::Program& program, const Case& made,
           const std::map<std::string, Placement>& placements, const std::string& schedule, std::string& plan,
           Course course = Course::best) {
  sc::Options options = machine.options(schedule);
  options.math = made.math;
  options.threads = made.threads;
  // With one multiprocessor, small arrays get the plans of large ones.
  if (machine.gpu() && made.threads % 2 == 0) options.target.multiprocessors = 1;
  std::vector<std::shared_ptr<void>> held;
  std::map<std::string, sc::View> blocks;
  sc::Arguments arguments;
  for (const auto& [name, placement] : placements) {
    const sc::Array& initial = placement.initial;
    if (machine.gpu()) {
      const auto array = std::make_shared<sc::Array>(machine.upload(initial));
      held.push_back(array);
      blocks[name] = *array;
    } else {
      held.push_back(guarded(initial.size() * size_of(initial.type()), made.text.size() % 2 == 0));
      sc::copy(blocks[name] = sc::View(held.back().get(), initial.type(), initial.shape(), initial.strides()),
               initial);
    }
    arguments.emplace_back(name, placement.cut(blocks[name]));
  }
  const sc::Kernel kernel = sc::compile(program, options);
  sc::RunResult result;
  if (course == Course::best) {
    sc::BoundKernel bound = kernel.bind(arguments);
    plan = bound.explain(made.steps);
    result = bound.run(made.steps, {.first_step = 3});
  } else {
    result = run_quickly(kernel, arguments, made.steps, course, plan);
  }
  Arrays results;
  for (const auto& scalars : {result.reductions, result.states}) {
    for (const auto& [name, value] : scalars)
      std::visit([&]<class T>(T number) { results[name] = array_of<T>({1}, {number}); }, value);
  }
  for (const auto& [name, block] : blocks)
    results[name] = sc::Array::copy_of(block, sc::Device::host(), machine.context);
  return results;
}

/// Each quick plan is one more compilation, so of the usual seeds only some take one. Only a long run can
/// change over.
bool takes_quick_plan(int seed, std::int64_t steps) {
  return seeds(0).second != 0 || seed % (steps > 5 ? 4 : 8) == 0;
}

/// Returns the plan.
std::string check_seed(const Machine& machine, Family family, int seed) {
  Dice dice(seed * 3 + static_cast<int>(family));
  for (;;) {
    const Case made = with_some_halves(random_case(family, dice), seed);
    std::string schedule = machine.gpu() ? made.cuda_schedule : made.cpu_schedule;
    INFO("seed " << seed << ", shape " << to_string(made.shape) << ", steps " << made.steps << ", schedule "
                 << schedule << "\n"
                 << made.text);
    std::optional<sc::Program> program;
    std::map<std::string, Placement> placements;
    Arrays expected;
    std::string plan;
    try {
      program = sc::Program::parse(made.text);
      const auto layout =
          dice.pick<sc::Layout>({sc::Layout::c, sc::Layout::soa, sc::Layout::soa, sc::Layout::f});
      for (const sc::Field& field : program->fields()) {
        const Placement& own = placements[field.name()] = place(field, made.shape_of(field), layout, dice);
        if (made.lists.contains(field.name())) fill_with(own.cut(own.initial), made.lists.at(field.name()));
      }
      expected = run(reference_machine(), *program, made, placements, "", plan);
    } catch (const sc::ProgramError&) {
      continue;
    } catch (const sc::ArgumentError&) {
      continue;
    }
    Arrays got;
    try {
      // Through the printer, which checks that too.
      got = run(machine, sc::Program::parse(program->text()), made, placements, schedule, plan);
    } catch (const sc::ScheduleError&) {
      // Dropping it would leave only the models that can take any schedule.
      if (family != Family::models && family != Family::waves) continue;
      got = run(machine, *program, made, placements, schedule = "", plan);
    }
    const auto compare = [&] {
      INFO(plan);
      for (const auto& [name, array] : expected) {
        INFO(name << ": " << first_difference(array, got[name]));
        CHECK(sc::same_bits(array, got[name]));
      }
    };
    compare();
    if (!machine.gpu()) {
      compare_architectures(family, seed, made, got);
      warm_other_architecture([&](const Machine& other) {
        std::string its_plan;
        run(other, sc::Program::parse(program->text()), made, placements, schedule, its_plan);
      });
    }
    if (!machine.gpu() || !takes_quick_plan(seed, made.steps)) return plan;
    for (const Course course : {Course::quick, Course::quick_then_best}) {
      got = run(machine, *program, made, placements, schedule, plan, course);
      compare();
    }
    return plan;
  }
}

/// The plans of some seeds' cases.
class Plans {
 public:
  Plans(const Machine& machine, Family family, int usual_count) {
    const auto [first, count] = seeds(usual_count);
    for (int seed = first; seed < first + count; ++seed) plans_.push_back(check_seed(machine, family, seed));
  }

  /// Checks that the cases reach what they are meant to. Other seeds than the usual ones may be too few to
  /// tell.
  void expect(const std::string& pattern, int least) const {
    const std::regex wanted(pattern);
    INFO(pattern);
    if (seeds(0).second != 0) return;
    CHECK(std::ranges::count_if(
              plans_, [&](const std::string& plan) { return std::regex_search(plan, wanted); }) >= least);
  }

 private:
  std::vector<std::string> plans_;
};

constexpr const char* kSeveralSteps = "\n  ([2-9]|[0-9]{2,}) steps in a pass\n";
constexpr const char* kKeptValue = "'[0-9]+.*: a (ring|queue) of";

}  // namespace

TEST_CASE("random sweeps give the interpreter's bits", "[sweeps]") {
  EACH_OF(compiled_machines());
  const Plans plans(machine, Family::sweeps, 48);
  plans.expect("sweep over", 24);
  if (machine.gpu()) plans.expect("ran on a quick plan", 3);
  plans.expect("  f16 ", 2);
  plans.expect("  bf16 ", 2);
}

TEST_CASE("fused steps give the bits of single steps", "[steps]") {
  EACH_OF(compiled_machines());
  const Plans plans(machine, Family::steps, 24);
  plans.expect(kSeveralSteps, 8);
  if (machine.gpu()) plans.expect("changed over", 1);
}

TEST_CASE("sums that take their planes one by one give the interpreter's bits", "[boxes]") {
  EACH_OF(compiled_machines());
  if (machine.gpu()) Plans(machine, Family::boxes, 10).expect("sums take each plane", 4);
}

TEST_CASE("whole solvers give the interpreter's bits", "[solvers]") {
  EACH_OF(compiled_machines());
  const Plans plans(machine, Family::solvers, machine.gpu() ? 48 : 24);
  plans.expect(kSeveralSteps, 4);
  plans.expect(kKeptValue, 2);
  if (machine.gpu()) plans.expect("changed over", 1);
  plans.expect("computed indices, so it may touch", 1);
}

TEST_CASE("models with layers, sources and receivers give the interpreter's bits", "[models]") {
  EACH_OF(compiled_machines());
  const Plans plans(machine, Family::models, 20);
  for (const char* part : {"strip", "profile", "wall", "cells", "wavelet", "traces", "movie"})
    plans.expect(fmt::format("\n  {}[0-9]+  ", part), 2);
  plans.expect(kSeveralSteps, 3);
}

TEST_CASE("large and separable filters give the interpreter's bits", "[filters]") {
  EACH_OF(compiled_machines());
  Plans(machine, Family::filters, 12).expect(": a (ring|queue) of", 1);
}

TEST_CASE("writes at offsets give the interpreter's bits", "[pushes]") {
  EACH_OF(compiled_machines());
  const Plans plans(machine, Family::pushes, 8);
  plans.expect("  at [0-9]+ offsets? in \\[[-0-9., ]+\\]\n", 6);
  if (!machine.gpu()) plans.expect(kSeveralSteps, 1);
}

TEST_CASE("complex numbers, signs and negative axes give the interpreter's bits", "[numbers]") {
  EACH_OF(compiled_machines());
  const Plans plans(machine, Family::numbers, 12);
  plans.expect("sweep over", 4);
  plans.expect(kSeveralSteps, 1);
}

TEST_CASE("complex solvers and models give the interpreter's bits", "[waves]") {
  EACH_OF(compiled_machines());
  Plans(machine, Family::waves, 3).expect(kSeveralSteps, 1);
}

TEST_CASE("ordered blocks and solves give the interpreter's bits", "[columns]") {
  EACH_OF(compiled_machines());
  const Plans plans(machine, Family::columns, 5);
  plans.expect("columns over", 3);
  plans.expect("transposed on the chip", 1);
  plans.expect("one plane of axis", 1);
}

TEST_CASE("staggered programs give the interpreter's bits", "[staggered]") {
  EACH_OF(compiled_machines());
  Plans(machine, Family::staggered, 6).expect(kSeveralSteps, 1);
}

TEST_CASE("Runge-Kutta steps and states give the interpreter's bits", "[integrations]") {
  EACH_OF(compiled_machines());
  Plans(machine, Family::integrations, 6).expect(": a (ring|queue) of", 1);
}

TEST_CASE("narrower vectors give the same bits", "[simd][generated]") {
  Machine machine = cpu_machine();
  machine.target.simd = GENERATE(sc::Simd::portable, sc::Simd::avx2);
  const sc::Simd widest = machine.context.resolve(sc::Target::cpu()).simd;
  if (widest == sc::Simd::neon || machine.target.simd >= widest) return;
  Plans(machine, Family::sweeps, 10).expect("sweep over", 4);
  Plans(machine, Family::solvers, 6).expect("wavefront over", 2);
  Plans(machine, Family::numbers, 3).expect("sweep over", 1);
}
