#include "distributed/part_stepper.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>

namespace stencilc::runtime {
namespace {

Scalar folded(Fold fold, const Scalar& first, const Scalar& second) {
  return visit_real(
      [&]<class T>(T a) -> Scalar {
        using Wrapping = std::conditional_t<std::is_floating_point_v<T>, T, std::uint64_t>;
        const T b = std::get<T>(second);
        if (fold == Fold::sum) return static_cast<T>(static_cast<Wrapping>(a) + static_cast<Wrapping>(b));
        if (fold == Fold::product) return static_cast<T>(static_cast<Wrapping>(a) * static_cast<Wrapping>(b));
        return (fold == Fold::min ? b < a : a < b) || std::isnan(b) ? b : a;
      },
      first);
}

}  // namespace

PartStepper::PartStepper(const Rank& rank, const Compiled& program)
    : rank_(rank),
      program_(program),
      ranks_(rank.parts.communicator().state()),
      device_(Device::of(rank.options.target)),
      side_(device_, rank.options.context) {
  for (const ir::Assignment& line : program.canonical.assignments) {
    if (line.block && line.block->finishes) folds_.push_back(line.block->finishes);
  }
}

std::int64_t PartStepper::least_depth(std::optional<int> own) const {
  const std::int64_t least = -ranks_.largest(-own.value_or(INT32_MAX));
  return least == INT32_MAX ? 1 : least;
}

void PartStepper::agree_on_passes() {
  depth_ = least_depth(part_ != nullptr ? std::optional(part_->executable().source.depth) : std::nullopt);
  cheap_ = ranks_.largest(part_ != nullptr && !part_->short_passes_are_cheap() ? 1 : 0) == 0;
}

std::vector<int> PartStepper::grid_fields(bool written) const {
  std::vector<int> fields;
  for (int field = 0; field < std::ssize(program_.canonical.fields); ++field) {
    const ir::FieldRef& decl = program_.canonical.fields[field].decl;
    if (!decl->options.temp && rank_.locality.has(decl) && program_.regions.written(field) == written)
      fields.push_back(field);
  }
  return fields;
}

Exchange::Places PartStepper::in_homes(const Homes& homes) const {
  return {static_cast<int>(homes.size()), [this, &homes](const Piece& piece, int turns) {
            const Brick own = piece.cells.from(rank_.held(piece.field).low);
            return homes[turns][piece.field].box(own.low, own.high);
          }};
}

Exchange::Places PartStepper::in_slabs(int period) const {
  return {period, [this](const Piece& piece, int turns) {
            return slabs_[piece.slab].place_of(piece.field, piece.cells, turns);
          }};
}

std::int64_t PartStepper::run(std::int64_t first_step, std::int64_t steps,
                              const std::function<bool(std::int64_t)>& progress) {
  Batches batches(
      {first_step, steps, depth_, cheap_, part_ != nullptr && part_->executable().source.rotates_each_step},
      1);
  std::int64_t undone = 0;
  std::exception_ptr stopped;
  trade(*each_run_, 0);
  if (part_ != nullptr) attempt([&] { part_->begin(); });
  try {
    // All ranks must hear of a bad index while they still have the values from before its step.
    // In a pass of several steps, all indices are known to be good.
    const bool may_fail =
        depth_ == 1 && program_.regions.may_fail() && rank_.options.schedule.check_indices.value_or(true);
    for (bool going = true; going && !batches.empty();) {
      const Passes some = batches.next();
      for (std::int64_t pass = 0; pass < some.count; ++pass)
        take_pass({some.before + pass * turns_in(some), 1, some.first_step + pass * some.steps_each,
                   some.steps_each});
      for_each_runner([&](Runner& runner) { runner.check_fault(); });
      try {
        if (!ranks_.agree(std::exchange(failure_, nullptr), batches.slow()) && !may_fail) batches.grow();
      } catch (const ArgumentError& error) {
        undone = may_fail ? 1 : 0;
        throw StepError(error.what(), first_step + batches.steps() - undone);
      }
      agree_on_states();
      going = !progress || progress(batches.steps());
    }
  } catch (...) {
    stopped = std::current_exception();
  }
  if (part_ != nullptr) attempt([&] { end_run(batches.turns() - undone); });
  const std::exception_ptr failure = std::exchange(failure_, nullptr);
  if (stopped) std::rethrow_exception(stopped);
  ranks_.agree(failure);
  return batches.steps();
}

void PartStepper::set_parameters(const ParamBits& params) {
  for_each_runner([&](Runner& runner) { runner.set_parameters(params); });
}

void PartStepper::load_states(const ParamBits& params) {
  states_ = params;
  for_each_runner([&](Runner& runner) { runner.load_states(params); });
}

void PartStepper::save_states(ParamBits& params) const {
  for (const StateWord& word : program_.states) params[word.param] = states_[word.param];
}

std::vector<LaunchShape> PartStepper::launch_shapes() const {
  return part_ != nullptr ? part_->launch_shapes() : std::vector<LaunchShape>();
}

const Executable* PartStepper::code() const {
  return part_ != nullptr ? part_->code() : slabs_.empty() ? nullptr : slabs_[0].runners()[0]->code();
}

Explanation::Section PartStepper::remarks() const {
  std::int64_t held = 0;
  for (const Slab& slab : slabs_) held += slab.bytes();
  const Decomposition& parts = rank_.parts;
  return {fmt::format("rank {} of {}", ranks_.transport->rank, ranks_.transport->size),
          {fmt::format("the cells from {} to {} of the grid {}, with the split {}", to_string(parts.low()),
                       to_string(parts.high()), to_string(parts.shape()), to_string(parts.split())),
           fmt::format("a pass of {} step{} needs {} layers below and {} above", depth_,
                       depth_ == 1 ? "" : "s", to_string(halo_.low), to_string(halo_.high)),
           fmt::format("it sends {} bytes in {} messages, and {} bytes before a run",
                       each_pass_->bytes_sent(), each_pass_->messages(), each_run_->bytes_sent()),
           fmt::format("{} {} bytes", holders(), held)}};
}

void PartStepper::for_each_runner(const std::function<void(Runner&)>& work) {
  if (part_ != nullptr) attempt([&] { work(*part_); });
  for (const Slab& slab : slabs_) {
    for (const std::unique_ptr<Runner>& runner : slab.runners()) {
      if (runner.get() != part_) attempt([&] { work(*runner); });
    }
  }
}

/// All ranks that have cells compute the same states. This passes them to the ranks that have none.
void PartStepper::agree_on_states() {
  if (program_.states.empty()) return;
  bool known = false;
  for_each_runner([&](Runner& runner) {
    if (!std::exchange(known, true)) runner.save_states(states_);
  });
  for (const StateWord& word : program_.states) {
    std::uint64_t& bits = states_[word.param][word.part];
    for (const std::optional<std::uint64_t>& other :
         ranks_.collect(known ? std::optional(bits) : std::nullopt))
      bits = other.value_or(bits);
  }
}

void PartStepper::post(const Exchange& exchange, std::int64_t turns) {
  attempt([&] { synchronize(device_, side_, rank_.options.context); });
  exchange.post(turns);
}

void PartStepper::finish(const Exchange& exchange, std::int64_t turns) {
  ranks_.transport->wait();
  attempt([&] { exchange.unpack(turns, side_); });
}

void PartStepper::trade(const Exchange& exchange, std::int64_t turns) {
  attempt([&] { exchange.pack(turns, stream(), side_); });
  post(exchange, turns);
  finish(exchange, turns);
}

void PartStepper::finish_reductions(const Passes& pass) {
  for (std::size_t fold = 0; fold < folds_.size(); ++fold) {
    combine(*folds_[fold]);
    for_each_runner([&](Runner& runner) {
      runner.take_stretch({&runner == part_ ? pass.before : 0, 1, pass.first_step}, fold + 1);
    });
  }
}

Scalar PartStepper::float_sum(const ir::FieldDecl& cells) {
  sc_totals::Sum own{};
  for_each_runner([&](Runner& runner) { own.add(runner.unrounded(cells)); });
  sc_totals::Sum all{};
  for (const sc_totals::Sum& sum : ranks_.collect(own)) all.add(sum);
  return std::bit_cast<double>(all.rounded(sc_totals::bins_for(size_of(cells.options.type))));
}

/// A product goes in the order of the ranks, so that all get the same bits on every run.
Scalar PartStepper::other_fold(const ir::FieldDecl& cells) {
  const std::string& name = cells.result->name;
  std::optional<Scalar> total;
  const auto add = [&](const Scalar& value) {
    total = total ? folded(cells.fold.value(), *total, value) : value;
  };
  for_each_runner([&](Runner& runner) { add(runner.reduction(name)); });
  for (const std::optional<Scalar>& own : ranks_.collect(std::exchange(total, std::nullopt))) {
    if (own) add(*own);
  }
  return total.value_or(Scalar());
}

void PartStepper::combine(const ir::FieldDecl& cells) {
  const std::string& name = cells.result->name;
  const bool binned = cells.fold == Fold::sum && is_float(cells.options.type);
  const Scalar result = results_[name] = binned ? float_sum(cells) : other_fold(cells);
  for_each_runner([&](Runner& runner) { runner.set_reduction(name, result); });
}

}  // namespace stencilc::runtime
