#include "launch/runner.hpp"

#include <cstring>

#include "launch/explain.hpp"

namespace stencilc::runtime {
namespace {

/// The first element of an f64, i64 or u64 array.
Scalar scalar_in(const View& array, Stream stream, const Context& context) {
  Scalar value = array.type() == Type::f64   ? Scalar(0.0)
                 : array.type() == Type::u64 ? Scalar(std::uint64_t{})
                                             : Scalar();
  std::visit(
      [&]<class T>(T& number) {
        if (array.device() == Device::host()) {
          number = *static_cast<const T*>(array.data());
        } else {
          copy(View(&number, {1}), array, stream, context);
        }
      },
      value);
  return value;
}

}  // namespace

std::unique_ptr<Runner> Runner::make(std::shared_ptr<const Executable> executable, Binding binding,
                                     const Options& options, const LaunchOptions& launch,
                                     OwnedArrays& owned) {
  return (options.target.backend == Backend::cuda ? cuda_runner : cpu_runner)(
      {std::move(executable), std::move(binding), options, launch, owned});
}

Runner::Runner(const Setting& setting)
    : executable_(setting.executable),
      binding_(setting.binding),
      stream_(setting.launch.stream),
      context_(setting.options.context),
      device_(Device::of(setting.options.target)),
      arrays_(executable_->staged->program, executable_->source.buffers, binding_, setting.options, stream_,
              setting.owned),
      states_(find_states(executable_->staged->program)) {
  for (const KernelLaunch& launch : executable_->source.launches) {
    const auto is_empty = [&](int assignment) { return binding_.cells[assignment].box.empty(); };
    if (std::ranges::all_of(launch.assignments, is_empty)) continue;
    launches_.push_back(&launch);
    std::vector<DeviceList>& lists = lists_.emplace_back();
    for (const int assignment : launch.assignments)
      lists.push_back(upload_list(binding_.cells[assignment], launch.order, launch.skewed || launch.pipelined,
                                  setting.options));
    if (launch.sites.empty() || fault_.data() != nullptr) continue;
    fault_ = Array::for_stream(Type::u8, {sizeof(sc_abi::Fault)}, device_, stream_, context_);
    clear_fault();
  }
  fill_blocks();
  find_rounds();
  Runner::load_states(binding_.params);
}

void Runner::find_rounds() {
  while (rounds_.size() < launches_.size()) {
    Round round{rounds_.size(), rounds_.size() + 1, launches_[rounds_.size()]->planes.get(), kFarthest * 2,
                -kFarthest * 2};
    while (round.order != nullptr && round.stop < launches_.size() &&
           launches_[round.stop]->planes.get() == round.order)
      ++round.stop;
    for (std::size_t i = round.first; round.order != nullptr && i < round.stop; ++i) {
      const analysis::Box& box = binding_.cells[launches_[i]->assignments[0]].box;
      round.low = std::min(round.low, box.low[round.order->axis]);
      round.high = std::max(round.high, box.high[round.order->axis]);
      round.cells = std::max(round.cells, box.cells() / box.count(round.order->axis));
    }
    rounds_.resize(round.stop, round);
  }
}

bool Runner::pick_plane(std::size_t launch, std::int64_t plane, sc_abi::Box& box) const {
  const analysis::Box& all = binding_.cells[launches_[launch]->assignments[0]].box;
  const int axis = rounds_[launch].order->axis;
  box.low[axis] = plane;
  box.high[axis] = plane + 1;
  return plane >= all.low[axis] && plane < all.high[axis] && (plane - all.low[axis]) % all.step[axis] == 0;
}

void Runner::load_states(const ParamBits& params) {
  for (const StateWord& word : states_) {
    const View& element = array(word.field, 0);
    std::uint64_t bits = params[word.param][word.part];
    if (device_ == Device::host()) {
      std::memcpy(element.data(), &bits, size_of(element.type()));
    } else {
      copy(element, View(&bits, element.type(), {1}), stream_, context_);
    }
  }
}

void Runner::save_states(ParamBits& params) const {
  for (const StateWord& word : states_) {
    const View& element = array(word.field, 0);
    std::uint64_t& bits = params[word.param][word.part];
    if (device_ == Device::host()) {
      std::memcpy(&bits, element.data(), size_of(element.type()));
    } else {
      copy(View(&bits, element.type(), {1}), element, stream_, context_);
    }
  }
}

void Runner::hold_partials(const KernelLaunch& launch, std::int64_t count) {
  for (const int slot : launch.slots) {
    const ir::FieldDecl& field =
        *executable_->staged->program.fields[executable_->source.buffers.slots[slot].field].decl;
    if (!field.fold || launch.finishes || arrays_.at(slot, 0).size() > 0) continue;
    Dims shape = Dims::filled(field.options.rank, 1);
    const int tables = device_ == Device::host() ? sc_totals::kCpuTables : sc_totals::kGpuTables;
    shape[0] = field.fold == Fold::product ? count : tables * sc_totals::kTableWords + sc_totals::kSumWords;
    arrays_.replace(slot, Array::for_stream(Type::u64, shape, device_, stream_, context_));
    if (field.fold != Fold::product) tables_.push_back(arrays_.at(slot, 0));
    fill_blocks();
  }
}

void Runner::open(const Passes& passes) {
  for (const View& words : tables_) {
    const std::size_t bytes = words.size() * sizeof(std::uint64_t);
    if (device_ == Device::host()) {
      std::memset(words.data(), 0, bytes);
    } else {
      context_.state().gpu(device_.index)->zero(words.data(), bytes, stream_);
    }
  }
  if (opening() > 0) advance({passes.before, 1, passes.first_step, 1, 0, opening()});
}

sc_totals::Sum Runner::unrounded(const ir::FieldDecl& cells) const {
  using sc_totals::kSumWords;
  static_assert(sizeof(sc_totals::Sum) == kSumWords * sizeof(std::uint64_t));
  sc_totals::Sum sum{};
  const View& words = array(cells.name, 0);
  if (words.size() == 0) return sum;
  std::uint64_t* const last = static_cast<std::uint64_t*>(words.data()) + words.size() - kSumWords;
  copy(View(&sum, Type::u64, {kSumWords}), View(last, Type::u64, {kSumWords}, {}, device_), stream_,
       context_);
  return sum;
}

Scalar Runner::reduction(const std::string& name) const {
  return scalar_in(array(name, 0), stream_, context_);
}

void Runner::clear_fault() {
  sc_abi::Fault none{};
  copy(fault_, View(&none, Type::u8, fault_.shape()), stream_, context_);
}

void Runner::check_fault() {
  if (fault_.data() == nullptr) return;
  // A graph cannot wait for the answer, and need not where binding has checked every index.
  if (!executable_->staged->regions.may_fail() && is_capturing(device_, stream_, context_)) return;
  sc_abi::Fault fault{};
  if (fault_.device() == Device::host()) {
    fault = *static_cast<const sc_abi::Fault*>(fault_.data());
  } else {
    copy(View(&fault, Type::u8, fault_.shape()), fault_, stream_, context_);
  }
  if (fault.kernel == 0) return;
  clear_fault();
  const FaultSite& site = executable_->source.launches.at(fault.kernel - 1).sites.at(fault.site);
  const Dims origin = site.field < 0 ? Dims{0} : binding_.arrays[site.field].origin;
  Dims index;
  while (index.size() < origin.size()) index.push_back(fault.index[index.size()]);
  const ArgumentError error = index_error(
      site.where, site.name, index,
      site.field < 0 ? Dims{site.size} : binding_.arrays[site.field].view.shape().sub(0, origin.size()),
      origin);
  throw StepError(error.what(), fault.step);
}

void Runner::fill_blocks() {
  blocks_.clear();
  for (int turn = 0; turn < arrays_.period(); ++turn) {
    for (std::size_t i = 0; i < launches_.size(); ++i)
      blocks_.emplace_back(*executable_, *launches_[i], binding_, arrays_, turn, lists_[i], fault_);
  }
}

void Runner::take(Passes passes) {
  for (std::size_t i = 0; i < blocks_.size(); ++i) {
    if (launches_[i % launches_.size()]->whole_pass)
      blocks_[i].box().high[0] = blocks_[i].launch().extent[0] = passes.steps_each;
  }
  if (!std::exchange(opened_, true)) open(passes);
  passes.first_launch = std::max(passes.first_launch, opening());
  advance(passes);
}

void Runner::set_parameters(const std::vector<std::vector<std::uint64_t>>& params) {
  std::ranges::copy(params, binding_.params.begin());
  opened_ = false;
  fill_blocks();
}

bool Runner::move_series(const std::vector<std::string>& fields, std::int64_t first) {
  const ir::Program& program = executable_->staged->program;
  for (const std::string& field : fields) binding_.arrays[program.field_index(field)].origin[0] = first;
  arrays_.renew_views(program, binding_);
  fill_blocks();
  return true;
}

const View& Runner::array(const std::string& field, std::int64_t turns) const {
  return arrays_.at(executable_->staged->program.field_index(field), static_cast<int>(turns % period()));
}

void Runner::set_reduction(const std::string& name, Scalar value) const {
  std::visit([&](auto& number) { copy(array(name, 0), View(&number, {1}), stream_, context_); }, value);
}

void Runner::take_stretch(Passes pass, std::size_t stretch) {
  for (std::size_t i = 0, finished = 0; i < launches_.size() && finished <= stretch; ++i) {
    if (launches_[i]->finishes) (finished++ < stretch ? pass.first_launch : pass.stop_launch) = i + 1;
  }
  if (pass.first_launch < launches_.size()) take(pass);
}

std::int64_t Runner::run(std::int64_t first_step, std::int64_t steps,
                         const std::function<bool(std::int64_t)>& progress) {
  // After a bad index nothing more is launched, and the arrays come home as they were before that step.
  const bool halts = fault_.data() != nullptr && executable_->staged->regions.may_fail();
  for (std::size_t i = 0; halts && i < blocks_.size(); ++i)
    blocks_[i].launch().halt = steps > 1 ? static_cast<const sc_abi::Fault*>(fault_.data()) : nullptr;
  begin();
  Batches batches(cut(first_step, steps), progress ? 1 : INT64_MAX);
  const auto check = [&](const auto& test) {
    try {
      test();
    } catch (const StepError& error) {
      end(halts ? error.step - first_step : batches.turns());
      throw StepError(error.what(), halts ? error.step : first_step + batches.steps());
    } catch (...) {
      end(batches.turns());
      throw;
    }
  };
  for (bool going = true; going && !batches.empty();) {
    take(batches.next());
    if (!progress) continue;
    pace();
    if (!batches.slow()) batches.grow();
    check([&] {
      // A look would leave a GPU idle, and is for nothing where binding has checked every index.
      if (halts) check_fault();
      going = progress(batches.steps());
    });
  }
  check([&] { check_fault(); });
  end(batches.turns());
  return batches.steps();
}

std::vector<GroupTime> Runner::profile(std::int64_t first_step, std::int64_t steps) {
  std::vector<GroupTime> times;
  for (const KernelLaunch* launch : launches_) times.push_back({group_name(*executable_, *launch)});
  begin();
  Batches batches(cut(first_step, steps), 1);
  while (!batches.empty()) {
    Passes pass = batches.next();
    for (std::size_t i = 0; i < times.size(); i = rounds_[i].stop) {
      std::tie(pass.first_launch, pass.stop_launch) = std::pair(i, rounds_[i].stop);
      synchronize(device_, stream_, context_);
      const auto start = std::chrono::steady_clock::now();
      take(pass);
      synchronize(device_, stream_, context_);
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      // The launches of a round take turns, so they share its time.
      for (std::size_t own = i; own < pass.stop_launch; ++own)
        times[own].seconds += taken.count() / static_cast<double>(pass.stop_launch - i);
    }
  }
  end(batches.turns());
  check_fault();
  return times;
}

}  // namespace stencilc::runtime
