#include "arrays/work.hpp"

#include <fmt/format.h>

#include "context_state.hpp"
#include "memory/overlap.hpp"

namespace stencilc::arrays {

Target target_for(Device device) {
  return device == Device::host() ? Target::cpu() : Target::cuda(device.index);
}

RunResult run(const std::string& name, const std::string& text, const Arguments& arguments, Device device,
              const WorkOptions& options, bool checked) {
  const auto kernel = options.context.state().kept<Kernel>(
      fmt::format("{} {} {}{}", to_string(device), options.threads, checked, text), [&] {
        return compile(Program::parse(text, name), {.target = target_for(device),
                                                    .math = Math::exact,
                                                    .schedule = {.check_indices = checked},
                                                    .threads = options.threads,
                                                    .lazy = true,
                                                    .tuned = false,
                                                    .context = options.context.state().borrowed()});
      });
  return (*kernel)(arguments, {options.stream});
}

std::string declaration(std::string_view name, const View& array) {
  if (array.rank() < 1 || array.rank() > kMaxRank)
    throw ArgumentError(fmt::format("'{}' has {} axes, but must have 1 to {}", name, array.rank(), kMaxRank));
  return fmt::format("field {}: {}[{}D]\n", name, name_of(array.type()), array.rank());
}

Array result(Type type, const Dims& shape, Device device, const WorkOptions& options) {
  return Array::empty(type, shape, {.device = device, .context = options.context});
}

Array scratch(Type type, const Dims& shape, Device device, const WorkOptions& options) {
  return Array::scratch(type, shape, device, options.stream, options.context);
}

void check_together(const std::vector<Named>& inputs, const std::vector<Named>& outputs) {
  std::vector<Named> all = inputs;
  all.insert(all.end(), outputs.begin(), outputs.end());
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto& [name, view] = all[i];
    if (view.device() != all[0].view.device()) {
      throw ArgumentError(fmt::format("{} is on {}, but {} on {}; move one with to_device or to_host", name,
                                      to_string(view.device()), all[0].name,
                                      to_string(all[0].view.device())));
    }
    if (view.size() > 0 && view.data() == nullptr) throw ArgumentError(name + " has no memory");
    if (i < inputs.size()) continue;
    if (!view.writable()) throw ArgumentError(name + " is read-only");
    if (runtime::overlaps_itself(view)) throw ArgumentError(name + " overlaps itself");
    for (std::size_t other = 0; other < i; ++other) {
      if (overlap(view, all[other].view))
        throw ArgumentError(fmt::format("{} overlaps {}", name, all[other].name));
    }
  }
}

void check_form(const Named& output, Type type, const Dims& shape) {
  if (output.view.type() == type && output.view.shape() == shape) return;
  throw ArgumentError(fmt::format("{} is {} of shape {}, but must be {} of shape {}", output.name,
                                  name_of(output.view.type()), to_string(output.view.shape()), name_of(type),
                                  to_string(shape)));
}

}  // namespace stencilc::arrays
