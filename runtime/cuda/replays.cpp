#include "cuda/replays.hpp"

#include <atomic>
#include <cstring>
#include <utility>

namespace stencilc::cuda {
namespace {

constexpr unsigned kUserObjectNoDestructorSync = 1;
constexpr unsigned kGraphUserObjectMove = 1;

/// What a graph holds.
struct Share {
  std::shared_ptr<void> kept;
  Share* next = nullptr;
};

std::atomic<Share*> returned_shares = nullptr;

void return_share(void* object) {
  auto* const share = static_cast<Share*>(object);
  while (!returned_shares.compare_exchange_weak(share->next, share)) {
  }
}

}  // namespace

void Replays::add(const std::shared_ptr<void>& memory, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  allocations_[reinterpret_cast<std::uintptr_t>(memory.get())] = {bytes, memory};
}

void Replays::remove(const void* memory) {
  const std::scoped_lock lock(mutex_);
  allocations_.erase(reinterpret_cast<std::uintptr_t>(memory));
}

std::shared_ptr<Replays::Kept> Replays::kept_by(const Driver& driver, const Capture& capture) {
  if (std::shared_ptr<Kept> known = captures_[capture.id].lock()) return known;
  std::erase_if(captures_, [](const auto& entry) { return entry.second.expired(); });
  const auto kept = std::make_shared<Kept>();
  auto share = std::make_unique<Share>(Share{kept});
  Driver::Handle object = nullptr;
  driver.check(driver.user_object_create(&object, share.get(), return_share, 1, kUserObjectNoDestructorSync),
               "lending memory to a graph");
  std::ignore = share.release();
  driver.check(driver.graph_retain(capture.graph, object, 1, kGraphUserObjectMove),
               "lending memory to a graph");
  captures_[capture.id] = kept;
  return kept;
}

void Replays::keep(const Driver& driver, const Capture& capture, std::shared_ptr<void> module,
                   std::span<const std::byte> arguments) {
  if (capture.graph == nullptr) return;
  const std::scoped_lock lock(mutex_);
  const std::shared_ptr<Kept> kept = kept_by(driver, capture);
  kept->insert(std::move(module));
  for (std::uintptr_t word = 0; arguments.size() >= sizeof word; arguments = arguments.subspan(sizeof word)) {
    std::memcpy(&word, arguments.data(), sizeof word);
    const auto after = allocations_.upper_bound(word);
    if (after == allocations_.begin()) continue;
    const auto& [first, allocation] = *std::prev(after);
    if (word - first < allocation.bytes) kept->insert(allocation.memory.lock());
  }
}

void Replays::collect() {
  for (Share* share = returned_shares.exchange(nullptr); share != nullptr;)
    delete std::exchange(share, share->next);
}

}  // namespace stencilc::cuda
