#include "threads.hpp"

#include <array>
#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>
#include <cstring>
#include <utility>
#include <vector>

namespace shim {
namespace {

namespace context = boost::context;

constexpr int kWarp = 32;

/// Threads that wait for each other. Those that have ended do not count.
struct Group {
  int alive = 0;
  int waiting = 0;
  long round = 0;
};

struct Block {
  State state{};
  std::vector<context::fiber> fibers;
  context::fiber scheduler;
  int current = 0;
  Group all;
  std::vector<Group> warps;
  std::vector<std::array<unsigned long long, 2>> words;
  long progress = 0;
};

Block* running = nullptr;

void release_if_complete(Group& group) {
  ++running->progress;
  if (group.waiting < group.alive) return;
  group.waiting = 0;
  ++group.round;
}

void barrier(bool whole_block) {
  Group& group = whole_block ? running->all : running->warps[running->current / kWarp];
  const long round = group.round;
  ++group.waiting;
  release_if_complete(group);
  while (group.round == round) {
    context::fiber back = std::move(running->scheduler).resume();
    running->scheduler = std::move(back);
  }
}

unsigned long long shuffle(unsigned long long bits, int distance) {
  const int own = running->current;
  const long set = running->warps[own / kWarp].round % 2;
  running->words[own].at(set) = bits;
  barrier(false);
  const int lane = own % kWarp + distance;
  return lane < 0 || lane >= kWarp ? bits : running->words[own + distance].at(set);
}

Index unravel(unsigned long number, Index size) {
  return {static_cast<unsigned>(number % size.x), static_cast<unsigned>(number / size.x % size.y),
          static_cast<unsigned>(number / size.x / size.y)};
}

bool run_together(Block& block, const Kernel& kernel, int threads, const void* argument) {
  static context::pooled_fixedsize_stack stacks(256 << 10);
  block.all = {threads};
  block.warps.assign((threads + kWarp - 1) / kWarp, {});
  block.words.resize(threads);
  block.fibers.clear();
  for (int thread = 0; thread < threads; ++thread) {
    ++block.warps[thread / kWarp].alive;
    block.fibers.emplace_back(std::allocator_arg, stacks, [&, thread](context::fiber&& scheduler) {
      block.scheduler = std::move(scheduler);
      kernel.entry(argument);
      for (Group* group : {&block.all, &block.warps[thread / kWarp]}) {
        --group->alive;
        release_if_complete(*group);
      }
      return std::move(block.scheduler);
    });
  }
  // Each warp runs as far ahead as it can, which shows up a missing barrier.
  for (long seen = -1; block.all.alive > 0;) {
    if (std::exchange(seen, block.progress) == block.progress) return false;
    for (int first = 0; first < threads; first += kWarp) {
      for (long before = -1; std::exchange(before, block.progress) != block.progress;) {
        for (block.current = first; block.current < std::min(first + kWarp, threads); ++block.current) {
          context::fiber& fiber = block.fibers[block.current];
          block.state.thread = unravel(block.current, block.state.block_size);
          if (fiber) fiber = std::move(fiber).resume();
        }
      }
    }
  }
  return true;
}

}  // namespace

bool launch(const Kernel& kernel, Index grid, Index size, std::size_t shared_bytes, const void* argument) {
  std::vector<unsigned char> shared(shared_bytes);
  Block block{.state = {{}, {}, size, grid, shared.data(), barrier, shuffle}};
  running = &block;
  *kernel.state = &block.state;
  const int threads = static_cast<int>(size.x * size.y * size.z);
  bool finished = true;
  for (unsigned long number = 0; finished && number < 1UL * grid.x * grid.y * grid.z; ++number) {
    block.state.block = unravel(number, grid);
    std::ranges::fill(shared, 0xff);
    if (kernel.cooperates) finished = run_together(block, kernel, threads, argument);
    for (int thread = 0; !kernel.cooperates && thread < threads; ++thread) {
      block.state.thread = unravel(thread, size);
      kernel.entry(argument);
    }
  }
  running = nullptr;
  return finished;
}

}  // namespace shim
