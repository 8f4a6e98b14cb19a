#include "stencilc/native.hpp"

#include <fmt/format.h>

#include "context_state.hpp"
#include "cpu/host.hpp"
#include "cpu/team.hpp"

namespace stencilc::native {

int default_threads() { return cpu::default_threads(); }

Simd host_simd() { return cpu::host_simd(); }

void run_parts(int parts, const std::function<void(int)>& body) {
  cpu::run_team(parts, [&](int thread, int threads) {
    for (int part = thread; part < parts; part += threads) body(part);
  });
}

void launch(const CudaSource& source, const CudaLaunch& call, Device device, Stream stream,
            const Context& context) {
  using Module = std::shared_ptr<const cuda::Module>;
  Context::State& state = context.state();
  const auto gpu = state.gpu(device.index);
  const std::string key = fmt::format("native {} {}", device.index, source.name);
  const auto function = state.kept<cuda::Function>(key + " " + call.entry, [&] {
    const auto module = state.kept<Module>(key, [&] {
      const std::string label = source.name.substr(0, source.name.find(' '));
      return state.load_cuda({source.text(), {}, context.resolve(Target::cuda(device.index)), label});
    });
    return (*module)->function(call.entry, gpu->properties().shared_bytes);
  });
  gpu->launch({*function, {call.blocks}, {call.threads}, call.shared_bytes, call.argument}, stream);
}

}  // namespace stencilc::native
