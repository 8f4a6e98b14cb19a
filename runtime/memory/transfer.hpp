#pragma once

#include <functional>

#include "stencilc/array.hpp"

namespace stencilc::runtime {

/// The axes from the slowest in memory to the fastest.
Dims memory_order(const View& view);

/// A copy or a swap between two views of one type and shape on one device, with any strides. It is
/// worked out once, so that running it neither allocates nor compiles.
class Transfer {
 public:
  enum class Kind : std::uint8_t { copy, swap };

  /// `threads` is the most that a host transfer uses.
  Transfer(Kind kind, const View& to, const View& from, int threads, const Context& context);
  void operator()(Stream stream) const { run_(stream); }

 private:
  std::function<void(Stream)> run_;
};

}  // namespace stencilc::runtime
