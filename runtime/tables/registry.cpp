#include "tables/registry.hpp"

namespace stencilc::tables {

std::shared_ptr<Registry::Slot> Registry::find(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  if (slots_.size() >= next_sweep_) {
    std::erase_if(slots_, [](const auto& entry) {
      if (entry.second.use_count() > 1) return false;
      const std::unique_lock idle(entry.second->mutex, std::try_to_lock);
      return idle && entry.second->value.expired();
    });
    next_sweep_ = 2 * slots_.size() + 16;
  }
  std::shared_ptr<Slot>& slot = slots_[key];
  if (slot && slot->forks != system::forks()) {
    // Whoever held its lock at the fork is not in this process.
    const std::unique_lock idle(slot->mutex, std::try_to_lock);
    slot->forks = system::forks();
    if (!idle) slot = nullptr;
  }
  if (!slot) slot = std::make_shared<Slot>();
  return slot;
}

}  // namespace stencilc::tables
