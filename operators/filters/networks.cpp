#include "filters/networks.hpp"

namespace stencilc::filters {

namespace {

/// The comparators that have a use. Within each stretch, those that do not wait for each other come together,
/// since a value takes a dozen cycles to go through memory.
std::vector<int> schedule(const SelectionNetwork& network) {
  constexpr std::size_t kStretch = 128;
  std::vector<std::pair<int, int>> order;
  std::vector<int> depth(network.inputs);
  int floor = 0;
  int deepest = 0;
  for (const auto& [a, b, lesser_used, greater_used] : network.comparators) {
    const int own = std::max({depth[a], depth[b], floor}) + 1;
    if (lesser_used || greater_used) {
      order.emplace_back(own, (std::ssize(depth) - network.inputs) / 2);
      deepest = std::max(deepest, own);
      if (order.size() % kStretch == 0) floor = deepest;
    }
    depth.insert(depth.end(), 2, own);
  }
  std::ranges::sort(order);
  std::vector<int> numbers;
  numbers.reserve(order.size());
  for (const auto& entry : order) numbers.push_back(entry.second);
  return numbers;
}

}  // namespace

WindowNetwork window_network(const std::vector<i64>& window, i64 count, i64 step, i64 rank) {
  std::vector<i64> offsets;
  for (i64 j = 0; j < count; ++j) {
    for (const i64 offset : window) offsets.push_back(offset + j * step);
  }
  std::ranges::sort(offsets);
  offsets.erase(std::unique(offsets.begin(), offsets.end()), offsets.end());
  std::vector<std::vector<int>> windows(count);
  for (i64 j = 0; j < count; ++j) {
    for (const i64 offset : window)
      windows[j].push_back(
          static_cast<int>(std::ranges::lower_bound(offsets, offset + j * step) - offsets.begin()));
  }
  std::vector<std::int64_t> rows;
  rows.reserve(offsets.size());
  for (const i64 offset : offsets) rows.push_back(offset / step);
  return {selection_network(windows, rows, rank), std::move(offsets)};
}

NetworkProgram program_of(const WindowNetwork& source, i64 step) {
  using kernels::Instruction;
  const SelectionNetwork& network = source.network;
  std::vector<int> readers(network.inputs + 2 * network.comparators.size());
  for (const int value : network.results) ++readers[value];
  for (const auto& [a, b, lesser_used, greater_used] : network.comparators) {
    if (lesser_used || greater_used) ++readers[a], ++readers[b];
  }

  // A value has a slot from when it is first needed until its last reader.
  NetworkProgram program;
  std::vector<int> slot_of(readers.size(), -1);
  std::vector<int> free;
  const auto allot = [&](int value) {
    if (free.empty()) free.push_back(program.slots++);
    slot_of[value] = free.back();
    free.pop_back();
    return slot_of[value];
  };
  const auto fetch = [&](int value) {
    if (slot_of[value] < 0)
      program.instructions.push_back(
          {Instruction::kLoad, static_cast<int>(source.offsets[value]), 0, allot(value)});
    return slot_of[value];
  };
  for (const int number : schedule(network)) {
    const auto& [a, b, lesser_used, greater_used] = network.comparators[number];
    Instruction own{!greater_used  ? Instruction::kLesser
                    : !lesser_used ? Instruction::kGreater
                                   : Instruction::kBoth,
                    fetch(a), fetch(b)};
    for (const int value : {a, b}) {
      if (--readers[value] == 0) free.push_back(slot_of[value]);
    }
    if (lesser_used) own.low = allot(network.inputs + 2 * number);
    if (greater_used) own.high = allot(network.inputs + 2 * number + 1);
    program.instructions.push_back(own);
  }
  for (i64 j = 0; j < std::ssize(network.results); ++j) {
    const int slot = fetch(network.results[j]);
    program.instructions.push_back({Instruction::kStore, slot, 0, static_cast<int>(j * step)});
  }
  return program;
}

}  // namespace stencilc::filters
