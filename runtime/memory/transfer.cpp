#include "memory/transfer.hpp"

#include <cstring>
#include <numeric>

#include "common/abi.hpp"
#include "context_state.hpp"
#include "cpu/team.hpp"
#include "stencilc_templates.hpp"

namespace stencilc::runtime {
namespace {

constexpr std::int64_t kBytesPerThread = 256 << 10;

/// With the axes in memory order, and merged where both sides allow. There is at least one.
sc_abi::Transfer describe(Transfer::Kind kind, const View& to, const View& from) {
  sc_abi::Transfer job{.to = to.data(),
                       .from = from.data(),
                       .words = to.size(),
                       .word_bytes = size_of(to.type()),
                       .swap = kind == Transfer::Kind::swap ? 1 : 0};
  for (const std::int64_t entry : memory_order(to)) {
    const int axis = static_cast<int>(entry);
    const std::int64_t extent = to.shape()[axis];
    if (extent == 1) continue;
    const bool merges = job.rank > 0 && job.to_stride[job.rank - 1] == extent * to.strides()[axis] &&
                        job.from_stride[job.rank - 1] == extent * from.strides()[axis];
    const long long last = merges ? job.rank - 1 : job.rank++;
    job.extent[last] = merges ? job.extent[last] * extent : extent;
    job.to_stride[last] = to.strides()[axis];
    job.from_stride[last] = from.strides()[axis];
  }
  if (job.rank == 0) job.rank = job.extent[0] = job.to_stride[0] = job.from_stride[0] = 1;
  return job;
}

bool dense_rows(const sc_abi::Transfer& job) {
  return job.to_stride[job.rank - 1] == 1 && job.from_stride[job.rank - 1] == 1;
}

/// Doubles the word while rows and addresses allow it.
void widen(sc_abi::Transfer& job) {
  const long long last = job.rank - 1;
  for (; job.word_bytes < 16 && dense_rows(job); job.word_bytes *= 2) {
    const auto addresses =
        reinterpret_cast<std::uintptr_t>(job.to) | reinterpret_cast<std::uintptr_t>(job.from);
    long long odd = job.extent[last] | static_cast<long long>(addresses / job.word_bytes);
    for (int axis = 0; axis < last; ++axis) odd |= job.to_stride[axis] | job.from_stride[axis];
    if ((odd & 1) != 0) return;
    for (int axis = 0; axis < last; ++axis) {
      job.to_stride[axis] /= 2;
      job.from_stride[axis] /= 2;
    }
    job.extent[last] /= 2;
    job.words /= 2;
  }
}

template <std::size_t Bytes>
void move_words(const sc_abi::Transfer& job, std::int64_t first, std::int64_t stop) {
  using Word = std::array<char, Bytes>;
  const long long last = job.rank - 1;
  while (first < stop) {
    auto* to = static_cast<Word*>(job.to);
    auto* from = static_cast<Word*>(job.from);
    std::int64_t rest = first;
    for (long long axis = last; axis >= 0; rest /= job.extent[axis--]) {
      to += rest % job.extent[axis] * job.to_stride[axis];
      from += rest % job.extent[axis] * job.from_stride[axis];
    }
    const std::int64_t count =
        std::min<std::int64_t>(stop - first, job.extent[last] - first % job.extent[last]);
    if (job.swap == 0 && dense_rows(job)) {
      std::memcpy(to, from, count * Bytes);
    } else {
      for (std::int64_t i = 0; i < count; ++i) {
        const Word word = from[i * job.from_stride[last]];
        if (job.swap != 0) from[i * job.from_stride[last]] = to[i * job.to_stride[last]];
        to[i * job.to_stride[last]] = word;
      }
    }
    first += count;
  }
}

std::function<void(Stream)> on_host(const sc_abi::Transfer& job, int threads) {
  constexpr std::array kMovers = {move_words<1>, move_words<2>, move_words<4>, move_words<8>, move_words<16>};
  const auto move = kMovers.at(std::countr_zero(static_cast<unsigned>(job.word_bytes)));
  const auto team =
      static_cast<int>(std::clamp<std::int64_t>(job.words * job.word_bytes / kBytesPerThread, 1, threads));
  return [=](Stream) {
    cpu::run_team(team, [&](int thread, int count) {
      move(job, job.words / count * thread,
           thread + 1 == count ? job.words : job.words / count * (thread + 1));
    });
  };
}

std::function<void(Stream)> on_gpu(const sc_abi::Transfer& job, int device, const Context& context) {
  const std::shared_ptr<cuda::Gpu> gpu = context.state().gpu(device);
  if (job.swap == 0 && job.rank == 1 && dense_rows(job)) {
    return [=](Stream stream) { gpu->copy(job.to, job.from, job.words * job.word_bytes, stream); };
  }
  struct Code {
    std::shared_ptr<const cuda::Module> module;
    cuda::Function function = module->function("sc_transfer");
  };
  // Unloading it after each copy would wait for the whole GPU.
  const auto code = context.state().kept<Code>("transfer on " + std::to_string(device), [&] {
    const std::string source =
        std::string(templates::text("common/abi.hpp")).append(templates::text("cuda/transfer.in"));
    return Code{context.state().load_cuda({source, {}, context.resolve(Target::cuda(device)), "transfer"})};
  });
  constexpr std::int64_t kThreads = 256;
  const Dim3 grid{std::min<std::int64_t>((job.words + kThreads - 1) / kThreads, 1 << 20)};
  return [=](Stream stream) { gpu->launch(code->function, grid, {kThreads}, 0, stream, &job); };
}

}  // namespace

Dims memory_order(const View& view) {
  Dims order = view.shape();
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::int64_t entry) {
    const int axis = static_cast<int>(entry);
    return std::pair(std::abs(view.strides()[axis]), view.shape()[axis] > 1);
  });
  return order;
}

Transfer::Transfer(Kind kind, const View& to, const View& from, int threads, const Context& context) {
  if (to.size() == 0) {
    run_ = [](Stream) {};
    return;
  }
  sc_abi::Transfer job = describe(kind, to.as_real(), from.as_real());
  widen(job);
  run_ = to.device() == Device::host() ? on_host(job, threads) : on_gpu(job, to.device().index, context);
}

}  // namespace stencilc::runtime
