// Cuts a filter's steps into sweeps, and finds arrays for the results between them.
#include "stencilc/filters.hpp"

#include <fmt/format.h>

#include <cmath>

#include "filters/sweep.hpp"

namespace stencilc::filters {
namespace {

/// Two lines share a tile if neither's window is longer. Beyond that, the halo costs more than a sweep does.
constexpr i64 kLongestFusedOnCpu = 129;
constexpr i64 kLongestFusedOnGpu = 33;

void check_step(const Step& step, const Placed& window) {
  const auto refuse = [](const std::string& why) { throw ArgumentError(why); };
  const bool weighted = step.operation == Operation::correlate || step.operation == Operation::correlate_line;
  const bool may_have_weights = step.operation != Operation::mean && step.operation != Operation::rank;
  if (!may_have_weights && !step.weights.empty()) refuse("a mean or a rank takes no weights");
  if ((weighted || !step.weights.empty()) && std::ssize(step.weights) != window.shape.product())
    refuse(fmt::format("{} weights do not have the shape {}", step.weights.size(),
                       to_string(step.window.shape)));
  if (step.operation == Operation::correlate_line && window.axes.size() != 1)
    refuse(fmt::format("a line has one axis, and not the shape {}", to_string(step.window.shape)));
  if ((step.operation == Operation::correlate_line || step.operation == Operation::mean) &&
      !window.footprint.empty())
    refuse("a line or a mean takes no footprint");
  if (!weighted && window.count() == 0) refuse("the footprint has no cells");
  if (step.operation == Operation::rank && (step.rank < 0 || step.rank >= window.count()))
    refuse(fmt::format("a window of {} cells has no rank {}", window.count(), step.rank));
  if (step.modes.size() != 1 && std::ssize(step.modes) != window.axes.size())
    refuse(fmt::format("a window with {} axes takes 1 or {} modes, not {}", window.axes.size(),
                       window.axes.size(), step.modes.size()));
  for (const BorderMode mode : step.modes) {
    if (mode < BorderMode::constant || mode > BorderMode::edge)
      refuse(fmt::format("no filter has the mode {}", name_of(mode)));
  }
}

std::vector<Pass> passes_of(const std::vector<Step>& steps, const View& input) {
  std::vector<Pass> passes;
  for (const Step& step : steps) {
    Pass pass{step.operation, place(step.window, input.rank()), {}, step.weights, step.rank};
    check_step(step, pass.window);
    const Dims& axes = pass.window.axes;
    for (int i = 0; i < axes.size(); ++i) pass.modes.at(axes[i]) = step.modes[i % step.modes.size()];
    const bool is_box = pass.picks() && step.operation != Operation::rank && pass.window.footprint.empty();
    if (!is_box && step.operation != Operation::mean && step.operation != Operation::correlate_line) {
      passes.push_back(pass);
      continue;
    }
    for (const std::int64_t entry : axes) {
      const int axis = static_cast<int>(entry);
      i64 before = pass.window.center[axis];
      i64 after = pass.window.shape[axis] - 1 - before;
      if (before + after == 0 && axes.size() > 1) continue;
      if (is_box) {
        // Further out there are only the same cells again.
        const bool mirrors =
            pass.modes.at(axis) == BorderMode::reflect || pass.modes.at(axis) == BorderMode::symmetric;
        for (i64* reach : {&before, &after})
          *reach = std::min<i64>(*reach, input.shape()[axis] * (mirrors ? 2 : 1));
      }
      Pass& line = passes.emplace_back(pass);
      line.axis = axis;
      line.window = {Dims::filled(input.rank(), 1), Dims::filled(input.rank(), 0), {axis}};
      line.window.shape[axis] = before + 1 + after;
      line.window.center[axis] = before;
    }
  }
  return passes;
}

class Planner {
 public:
  Planner(const View& output, long double constant, Executor& executor)
      : output_(output), constant_(constant), executor_(executor) {}

  void add(const View& input, const std::vector<Pass>& passes, const Term& term) {
    std::vector<Stage> stages;
    for (const Pass& pass : passes) {
      if (stages.empty() || !fuse(stages.size() == 1 ? input : output_, stages.back(), pass))
        stages.push_back({{pass}});
    }
    // Results go back and forth between a spare array and the output, unless that still has a use.
    const bool keeps_output = term.merge != Merge::assign && term.merge != Merge::square;
    const bool in_place = overlap(input, output_) && !(passes.empty() && input == output_);
    if (stages.empty()) stages.emplace_back();
    if (in_place && (keeps_output ? stages.size() == 1 : stages.size() % 2 == 1)) stages.emplace_back();
    stages.back().merge = term.merge;
    stages.back().root = term.root;
    View from = input;
    for (std::size_t i = 0; i < stages.size(); ++i) {
      const std::size_t left = stages.size() - 1 - i;
      View to = left % 2 == 1 ? spare(0) : left > 0 && keeps_output ? spare(1) : output_;
      // Between its steps, SciPy keeps any byte in a bool.
      if (left > 0 && to.type() == Type::boolean && !std::ranges::all_of(passes, &Pass::picks))
        to = View(to.data(), Type::u8, to.shape(), to.strides(), to.device());
      push({from, to, {std::move(stages[i])}, constant_});
      from = to;
    }
  }

  void run() {
    for (const Sweep& sweep : sweeps_) (executor_.gpu() ? run_on_gpu : run_on_cpu)(sweep, executor_);
  }

  /// Dense, with its axes in the model's order.
  View scratch_like(const View& model) {
    const Dims order = slowest_first(model);
    Dims back = order;
    for (int i = 0; i < order.size(); ++i) back[static_cast<int>(order[i])] = i;
    return executor_.scratch(model.type(), model.transposed(order).shape()).transposed(back);
  }

 private:
  View spare(int number) {
    std::optional<View>& own = spares_.at(number);
    if (!own) own = scratch_like(output_);
    return *own;
  }

  /// Whether all of a sweep's passes are short lines of one kind, along the two axes of its tiles.
  [[nodiscard]] bool shares_tiles(const Sweep& sweep) const {
    const Frame frame = frame_of(sweep);
    const i64 longest = executor_.gpu() ? kLongestFusedOnGpu : kLongestFusedOnCpu;
    return std::ranges::all_of(sweep.stages, [&](const Stage& stage) {
      return !stage.passes.empty() && std::ranges::all_of(stage.passes, [&](const Pass& pass) {
        return pass.axis >= 0 && pass.operation == sweep.stages[0].passes[0].operation &&
               (pass.axis == frame.x.number || pass.axis == frame.y.number) &&
               pass.window.shape[pass.axis] <= longest;
      });
    });
  }

  bool fuse(const View& input, Stage& stage, const Pass& pass) const {
    if (stage.passes.size() != 1 || stage.passes[0].axis == pass.axis) return false;
    const Sweep both{input, output_, {{{stage.passes[0], pass}}}, constant_};
    // The first line's results must get the output's precision within the tile.
    const Type type = output_.type();
    const bool rounds = pass.picks()
                            ? contents_of(both, both.stages[0]).type == type && input.type() == type
                            : is_float(type) || type == Type::i32 || (is_integer(type) && size_of(type) < 4);
    if (!rounds || !shares_tiles(both)) return false;
    stage.passes.push_back(pass);
    return true;
  }

  /// Two terms that each take one stage share a sweep, so that the second finds its cells in the cache.
  void push(Sweep sweep) {
    if (Sweep* last = sweeps_.empty() ? nullptr : &sweeps_.back();
        last != nullptr && last->stages.size() == 1 && last->in == sweep.in && last->out == sweep.out) {
      last->stages.push_back(sweep.stages[0]);
      if (shares_tiles(*last) && !last->stages[0].passes[0].picks()) return;
      last->stages.pop_back();
    }
    sweeps_.push_back(std::move(sweep));
  }

  View output_;
  long double constant_;
  Executor& executor_;
  std::array<std::optional<View>, 2> spares_;
  std::vector<Sweep> sweeps_;
};

}  // namespace

std::vector<Step> gaussian(const std::vector<double>& sigmas, BorderMode mode, double truncate) {
  std::vector<Step> steps;
  for (std::int64_t axis = 0; axis < std::ssize(sigmas); ++axis) {
    const double sigma = sigmas[axis];
    if (!(sigma >= 0 && truncate >= 0 && truncate * sigma < 0x1p27))
      throw ArgumentError(fmt::format("a Gaussian cannot end at {} times a sigma of {}", truncate, sigma));
    const std::int64_t radius = std::llround(truncate * sigma);
    if (radius == 0) continue;
    std::vector<double> weights;
    double total = 0;
    for (std::int64_t x = -radius; x <= radius; ++x)
      total += weights.emplace_back(std::exp(-0.5 / (sigma * sigma) * static_cast<double>(x * x)));
    for (double& weight : weights) weight /= total;
    steps.push_back({Operation::correlate_line, {{2 * radius + 1}, {axis}}, {mode}, std::move(weights)});
  }
  return steps;
}

Step median(const Window& window, BorderMode mode) {
  return {Operation::rank,
          window,
          {mode},
          {},
          (window.shape.product() - std::ranges::count(window.footprint, 0)) / 2};
}

void apply(const View& input, const View& output, const std::vector<Step>& steps, long double constant,
           const RunOptions& options) {
  combine(input, output, {{steps}}, constant, options);
}

void combine(const View& input, const View& output, const std::vector<Term>& terms, long double constant,
             const RunOptions& options) {
  check_output("output", output, input, input.shape());
  std::vector<std::vector<Pass>> passes;
  passes.reserve(terms.size());
  for (const Term& term : terms) passes.push_back(passes_of(term.steps, input));
  if (input.size() == 0) return;
  // A copy to bool asks whether each cell is 0, as an erosion by a single cell does.
  if (output.type() == Type::boolean && terms.size() == 1 && passes[0].empty() &&
      terms[0].merge == Merge::assign)
    return binary_erosion(input, output, {}, {.run = options});

  Executor executor(input.device(), options);
  Planner planner(with_an_axis(output), constant, executor);
  View source = with_an_axis(input);
  if (terms.size() > 1 && overlap(input, output)) {
    source = planner.scratch_like(source);
    executor.copy(source, with_an_axis(input));
  }
  for (std::size_t i = 0; i < terms.size(); ++i) planner.add(source, passes[i], terms[i]);
  planner.run();
}

}  // namespace stencilc::filters
