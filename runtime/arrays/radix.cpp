#include "arrays/radix.hpp"

#include <fmt/format.h>

#include <numeric>

#include "arrays/work.hpp"
#include "codegen/sort.hpp"
#include "common/sort_abi.hpp"
#include "context_state.hpp"
#include "cpu/team.hpp"

namespace stencilc::arrays {
namespace {

using sc_abi::kDigitBits;
using sc_abi::kDigits;

constexpr std::int64_t kKeysPerThread = 1 << 15;

std::string name_of(const codegen::SortForm& form, Device device) {
  return fmt::format("sort {} {} {} {}", to_string(device), stencilc::name_of(form.key), form.value_bytes,
                     form.count_bytes);
}

runtime::CompileJob job_for(const codegen::SortForm& form, Device device, const Context& context) {
  return {codegen::sort_source(form), {}, context.resolve(target_for(device)), "sort"};
}

/// Runs `pass` for each digit that has one of the `bits`, so that the last fills the job's outputs.
template <class Pass>
void for_each_digit(const RadixJob& job, sc_abi::Sort step, std::uint64_t bits, const WorkOptions& options,
                    Pass pass) {
  std::vector<int> shifts;
  for (int shift = 0; shift < 64; shift += kDigitBits) {
    if ((bits >> shift & (kDigits - 1)) != 0) shifts.push_back(shift);
  }
  if (shifts.empty()) shifts.push_back(0);
  const auto spare = [&](bool needed, Type type) {
    return needed ? scratch(type, job.keys.shape(), job.keys.device(), options) : Array();
  };
  const Array own_keys = spare(!job.sorted_keys && shifts.size() > 2, job.keys.type());
  const Array other_keys = spare(shifts.size() > 1, job.keys.type());
  const Array other_values =
      spare(job.sorted_values && shifts.size() > 1, job.sorted_values.value_or(View()).type());
  for (std::size_t left = shifts.size(); const int shift : shifts) {
    const bool other = --left % 2 == 1;
    step.shift = shift;
    step.mask = bits >> shift & (kDigits - 1);
    step.sorted_keys = other             ? other_keys.data()
                       : job.sorted_keys ? job.sorted_keys->data()
                       : left > 0        ? own_keys.data()
                                         : nullptr;
    step.sorted_values = other ? other_values.data() : job.sorted_values.value_or(View()).data();
    pass(step);
    step.keys = step.sorted_keys;
    step.values = step.sorted_values;
  }
}

void on_host(const RadixJob& job, sc_abi::Sort step, std::uint64_t bits, const codegen::SortForm& form,
             const WorkOptions& options) {
  using Entry = void (*)(const sc_abi::Sort*, long long part);
  struct Code {
    std::shared_ptr<const cpu::Module> module;
    Entry survey = reinterpret_cast<Entry>(module->symbol("sc_survey"));
    Entry count = reinterpret_cast<Entry>(module->symbol("sc_count"));
    Entry move = reinterpret_cast<Entry>(module->symbol("sc_move"));
  };
  Context::State& state = options.context.state();
  const auto code = state.kept<Code>(name_of(form, Device::host()), [&] {
    return Code{state.load_cpu(job_for(form, Device::host(), options.context))};
  });
  step.parts = std::clamp<std::int64_t>(step.size / kKeysPerThread, 1,
                                        options.threads > 0 ? options.threads : cpu::default_threads());
  std::vector<std::uint64_t> counts(kDigits * step.parts);
  step.counts = counts.data();
  const auto on_all = [](Entry entry, const sc_abi::Sort& own) {
    cpu::run_team(static_cast<int>(own.parts), [&](int thread, int threads) {
      for (long long part = thread; part < own.parts; part += threads) entry(&own, part);
    });
  };
  on_all(code->survey, step);
  bits &= std::accumulate(counts.begin(), counts.end(), std::uint64_t{0}, std::bit_or());
  for_each_digit(job, step, bits, options, [&](const sc_abi::Sort& own) {
    on_all(code->count, own);
    std::exclusive_scan(counts.begin(), counts.end(), counts.begin(), std::uint64_t{0});
    on_all(code->move, own);
  });
}

void on_gpu(const RadixJob& job, sc_abi::Sort step, std::uint64_t bits, const codegen::SortForm& form,
            const WorkOptions& options) {
  struct Code {
    std::shared_ptr<const cuda::Module> module;
    cuda::Function move;
    cuda::Function count = module->function("sc_count");
    cuda::Function place = module->function("sc_place");
  };
  const Device device = job.keys.device();
  Context::State& state = options.context.state();
  const auto code = state.kept<Code>(name_of(form, device), [&] {
    const auto module = state.load_cuda(job_for(form, device, options.context));
    return Code{module, module->function("sc_move", form.shared_bytes())};
  });
  const std::int64_t part = std::int64_t{kDigits} * form.items();
  step.parts = (step.size + part - 1) / part;
  const Array counts = scratch(Type::u8, {kDigits, step.parts + 1, form.count_bytes}, device, options);
  step.counts = counts.data();
  const auto gpu = state.gpu(device.index);
  constexpr std::int64_t kSmall = kDigits * sizeof(std::uint32_t);
  for_each_digit(job, step, bits, options, [&](const sc_abi::Sort& own) {
    gpu->launch(code->count, {own.parts}, {kDigits}, kSmall, options.stream, &own);
    gpu->launch(code->place, {kDigits}, {kDigits}, kSmall, options.stream, &own);
    gpu->launch(code->move, {own.parts}, {kDigits}, form.shared_bytes(), options.stream, &own);
  });
}

}  // namespace

void radix_sort(const RadixJob& job, const SortOptions& options) {
  const std::int64_t size = job.keys.size();
  if (size == 0) return;
  const bool host = job.keys.device() == Device::host();
  const int bytes = size_of(job.keys.type());
  const bool raw = options.key_bits || job.keys.type() == Type::boolean;
  const codegen::SortForm form{
      host ? Backend::cpu : Backend::cuda,
      raw ? parse_type(fmt::format("u{}", 8 * bytes)).value_or(Type::u8) : job.keys.type(),
      job.sorted_values ? size_of(job.sorted_values->type()) : 0, host || size > UINT32_MAX ? 8 : 4};
  const int width = options.key_bits.value_or(8 * bytes);
  const std::uint64_t bits = width == 0 ? 0 : UINT64_MAX >> (64 - width);
  const sc_abi::Sort step{
      .keys = job.keys.data(), .values = job.values.value_or(View()).data(), .size = size};
  (host ? on_host : on_gpu)(job, step, bits, form, options.work);
}

}  // namespace stencilc::arrays
