#pragma once

#include <mutex>

namespace stencilc::operators {

/// Guards what threads share in any operator. A fork waits for it, so that no child finds it locked.
///
/// Hold it only to look handles up, copy them or swap them. Compiling, or freeing an array, takes the
/// runtime's locks, which the thread that forks may have already.
std::mutex& state_mutex();

}  // namespace stencilc::operators
