#include "neighbors/space.hpp"

#include <fmt/format.h>

#include <fstream>

namespace stencilc::operators::neighbors {
namespace {

double rounded(double value, Type type) { return type == Type::f32 ? static_cast<float>(value) : value; }

/// The number that follows a word in a system file. With no word, it is the file's first number.
std::optional<std::int64_t> number_in(const char* path, std::string_view word = {}) {
  std::ifstream file(path);
  for (std::string read; read != word && file >> read;) {
  }
  std::int64_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

/// The memory that the machine, or the container, still has available.
std::int64_t available_bytes() {
  constexpr std::int64_t kUnit = 1024;
  const auto free = number_in("/proc/meminfo", "MemAvailable:");
  const std::int64_t machine =
      free ? kUnit * (*free + number_in("/proc/meminfo", "SwapFree:").value_or(0)) : INT64_MAX;
  return std::min(machine, number_in("/sys/fs/cgroup/memory.max").value_or(INT64_MAX) -
                               number_in("/sys/fs/cgroup/memory.stat", "anon").value_or(0));
}

}  // namespace

Array allocate(Type type, std::int64_t count, const Kernels& kernels, std::string_view needs) {
  constexpr std::int64_t kWorthAsking = 16 << 20;
  const std::int64_t bytes = count * size_of(type);
  // The system grants memory that it does not have, and kills the process that then fills it.
  if (!kernels.gpu() && bytes > kWorthAsking) {
    if (const std::int64_t available = available_bytes(); bytes > available)
      throw DeviceError(fmt::format("{} {} bytes, but the host has {} left", needs, bytes, available));
  }
  try {
    return Array::empty(type, {count}, {.device = kernels.device(), .context = kernels.options().context});
  } catch (const DeviceError& error) {
    throw DeviceError(fmt::format("{} {} bytes: {}", needs, bytes, error.what()));
  }
}

Sides<double> Space::ends(int axis) const {
  const Sides<double> given = wraps(axis) ? options.periodic[axis].value_or(0.0) : 0.0;
  return {rounded(given.low, type), rounded(given.high, type)};
}

double Space::period(int axis) const { return rounded(ends(axis).high - ends(axis).low, type); }

std::string Space::heading(std::string_view declared) const {
  std::array<bool, 3> wrapping{};
  for (int axis = 0; axis < dimensions; ++axis) wrapping.at(axis) = wraps(axis);
  return fmt::format("const dimensions = {}\nconst wraps = [{:d}]\nconst group = {}\nlet real(v) = {}(v)\n",
                     dimensions, fmt::join(wrapping, ", "), group, name_of(type)) +
         fmt::format(fmt::runtime(declared), fmt::arg("real", name_of(type)));
}

View Buffer::fitted(Type type, const Dims& shape, const Kernels& kernels) {
  const std::int64_t bytes = View(nullptr, type, shape).size() * size_of(type);
  if (bytes_.rank() == 0 || bytes_.size() < bytes) {
    bytes_ = {};
    // Sizes drift from step to step.
    bytes_ =
        allocate(Type::u8, bytes + bytes / 8 + 64, kernels,
                 "the search's working memory, which grows with the particles and with h, needs another");
  }
  return {bytes_.data(), type, shape, {}, kernels.device()};
}

}  // namespace stencilc::operators::neighbors
