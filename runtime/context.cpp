#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "context_state.hpp"
#include "cpu/host.hpp"
#include "system/background_tasks.hpp"

namespace stencilc {
namespace {

using Listener = std::function<void(std::string_view)>;

Listener printer(const char* kind) {
  return [kind](std::string_view message) {
    std::fputs(fmt::format("stencilc: {}: {}\n", kind, message).c_str(), stderr);
  };
}

ContextOptions with_defaults(ContextOptions options) {
  if (!options.note) options.note = options.warn ? options.warn : printer("note");
  if (!options.quick_start) options.quick_start = system::environment("STENCILC_QUICK_START") != "0";
  return options;
}

/// What the host's function uses may be gone by the time that a background task warns.
Listener deferred_in_tasks(Listener warn) {
  return [warn = std::move(warn)](std::string_view message) {
    system::BackgroundTask* const task = system::BackgroundTask::current();
    task != nullptr ? void(task->warnings.emplace_back(message)) : warn(message);
  };
}

/// What a GPU of this generation is sure to have, for compiling where there is none.
Target absent_gpu(Target target) {
  const int sm = target.sm;
  if (target.multiprocessors == 0) target.multiprocessors = sm >= 90 ? 132 : 108;
  if (target.shared_bytes == 0) {
    const bool large = sm == 90 || sm / 10 == 10;
    target.shared_bytes = std::int64_t{1024} * (large ? 227 : sm == 80 ? 163 : sm > 80 ? 99 : 64);
  }
  return target;
}

}  // namespace

std::string_view version() { return STENCILC_VERSION; }

std::int64_t parse_size(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  std::string_view unit(end, text.end());
  while (unit.starts_with(' ')) unit.remove_prefix(1);
  const std::size_t power =
      unit.empty() ? 0 : std::string_view("bkmgt").find(static_cast<char>(unit[0] | 0x20));
  if (!unit.empty()) unit.remove_prefix(1);
  const bool known =
      power != std::string_view::npos && (unit.empty() || unit == "B" || unit == "b" || unit == "iB");
  const double bytes = known ? std::ldexp(number, 10 * static_cast<int>(power)) : -1;
  if (error != std::errc() || !(bytes >= 0 && bytes < 0x1p62)) {
    throw ArgumentError(fmt::format("'{}' is not a size such as 500M or 2G", text));
  }
  return static_cast<std::int64_t>(bytes);
}

Context::State::State(const ContextOptions& options)
    : options_(with_defaults(options)),
      warn_(deferred_in_tasks(options.warn ? options.warn : printer("warning"))),
      cache_(options, warn_) {}

void Context::State::note(std::string_view message) {
  if (!noted_.exchange(true)) options_.note(message);
}

std::shared_ptr<const runtime::Toolchain> Context::State::toolchain(const Target& target) {
  if (target.backend == Backend::cuda) return nvrtc(target);
  // Clang lasts as long as the process, so this pointer owns nothing.
  return {std::shared_ptr<void>(), &cpu::Clang::instance()};
}

std::shared_ptr<const runtime::Binary> Context::State::build(const runtime::CompileJob& job) {
  return cache_.get(job, toolchain(job.target));
}

std::shared_ptr<const runtime::Binary> Context::State::find(const runtime::CompileJob& job) {
  return cache_.find(job, toolchain(job.target));
}

std::shared_ptr<const cuda::Nvrtc> Context::State::nvrtc(const Target& target) {
  const std::scoped_lock lock(mutex_);
  const auto device = gpus_.find(target.device);
  const bool here = device != gpus_.end() && device->second && device->second->properties().sm == target.sm;
  const int driver_major = here ? driver_->version() / 1000 : 0;
  std::shared_ptr<const cuda::Nvrtc>& found = nvrtcs_[{target.sm, driver_major}];
  if (!found) found = cuda::Nvrtc::find(options_.nvrtc, target.sm, driver_major);
  return found;
}

template <class Module, class Load>
std::shared_ptr<const Module> Context::State::share(const std::string& key, Load load) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(modules_, [](const auto& entry) { return entry.second.expired(); });
  if (auto held = modules_[key].lock()) return std::static_pointer_cast<const Module>(held);
  const std::shared_ptr<const Module> module = load();
  modules_[key] = module;
  return module;
}

std::shared_ptr<const cpu::Module> Context::State::load_cpu(const runtime::CompileJob& job) {
  cpu::Clang::instance().check_runs_here(job.target);
  const auto binary = build(job);
  return share<cpu::Module>(binary->key, [&] { return std::make_shared<const cpu::Module>(binary); });
}

std::shared_ptr<const cuda::Module> Context::State::load_cuda(const runtime::CompileJob& job) {
  const std::shared_ptr<cuda::Gpu> device = gpu(job.target.device);
  if (device->properties().sm != job.target.sm) {
    throw DeviceError(fmt::format("the kernel is for sm_{}, but GPU {} is sm_{}", job.target.sm,
                                  job.target.device, device->properties().sm));
  }
  const auto binary = build(job);
  return share<cuda::Module>(fmt::format("{}:{}", binary->key, job.target.device),
                             [&] { return std::make_shared<const cuda::Module>(device, binary); });
}

std::shared_ptr<const cuda::Driver> Context::State::driver() {
  const std::scoped_lock lock(mutex_);
  if (!driver_) driver_ = std::make_shared<const cuda::Driver>(options_.cuda_driver);
  return driver_;
}

std::shared_ptr<cuda::Gpu> Context::State::gpu(int index) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<cuda::Gpu>& device = gpus_[index];
  if (!device) device = std::make_shared<cuda::Gpu>(driver(), index);
  return device;
}

Context::Context(const ContextOptions& options) : state_(std::make_shared<State>(options)) {}

Context Context::shared() {
  const system::ForkDelay delay;
  // Never destroyed: kernels in the host's own statics may outlive any of ours.
  static const Context* const context = new Context();
  return *context;
}

Target Context::resolve(const Target& target) const {
  if (target.backend == Backend::reference) return target;
  if (target.backend == Backend::cpu) return cpu::resolve(target);
  if (target.sm != 0 &&
      (target.device >= cuda_devices() || state_->gpu(target.device)->properties().sm != target.sm)) {
    return absent_gpu(target);
  }
  const cuda::Properties& gpu = state_->gpu(target.device)->properties();
  Target resolved = target;
  resolved.sm = gpu.sm;
  if (resolved.multiprocessors == 0) resolved.multiprocessors = gpu.multiprocessors;
  if (resolved.shared_bytes == 0) resolved.shared_bytes = gpu.shared_bytes;
  return resolved;
}

int Context::cuda_devices() const {
  try {
    return state_->driver()->devices();
  } catch (const DeviceError&) {
    return 0;
  }
}

std::string Context::device_name(const Target& target) const {
  return target.backend == Backend::cuda ? state_->gpu(target.device)->properties().name : cpu::host_name();
}

std::string Context::describe(const Target& target) const {
  const Target own = resolve(target);
  if (own.backend == Backend::reference) return to_string(own);
  if (own.backend == Backend::cuda)
    return fmt::format("{},multiprocessors={},shared={}", to_string(own), own.multiprocessors,
                       own.shared_bytes);
  return fmt::format("cpu:{},l1={},l2={},l3={}", cpu::Clang::instance().describe(own), own.l1_bytes,
                     own.l2_bytes, own.l3_bytes);
}

TableCounters Context::table_counters() const { return state_->tables().counters(); }

void Context::release_scratch() const {
  cuda::Replays::collect();
  state_->pool().clear();
}

void Context::warn(std::string_view message) const { state_->warn(message); }

CacheCounters Context::counters() const { return state_->cache().counters(); }

}  // namespace stencilc
