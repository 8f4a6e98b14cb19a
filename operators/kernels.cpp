#include "kernels.hpp"

#include "lock.hpp"

namespace stencilc::operators {

Kernels::Kernels(const Options& options) : options_(options) {
  options_.target = options.context.resolve(options.target);
  options_.schedule = {.check_indices = options.schedule.check_indices.value_or(false),
                       .max_registers = options.schedule.max_registers};
  options_.math = Math::exact;
  options_.lazy = true;
  options_.tuned = false;
}

Kernel Kernels::get(const std::string& name, const std::string& text, bool in_vectors) {
  std::unique_lock lock(state_mutex());
  if (const auto known = kernels_.find(text); known != kernels_.end()) return known->second;
  lock.unlock();
  Options own = options_;
  if (in_vectors && own.target.backend == Backend::cpu)
    own.schedule.lanes = own.target.simd == Simd::portable || own.target.simd == Simd::neon ? 8 : 16;
  const Kernel made = stencilc::compile(Program::parse(text, name), own);
  lock.lock();
  return kernels_.emplace(text, made).first->second;
}

Kernel Kernels::compile(const Program& program, std::int64_t lanes, bool checked) const {
  Options own = options_;
  if (checked) own.schedule.check_indices = true;
  if (own.target.backend == Backend::cpu) own.schedule.lanes = static_cast<int>(lanes);
  return stencilc::compile(program, own);
}

}  // namespace stencilc::operators
