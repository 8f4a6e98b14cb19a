#pragma once

#include <array>
#include <chrono>
#include <cstdint>

namespace stencilc::runtime {

/// Passes of one length.
struct Passes {
  /// How many turns the arrays have rotated before these.
  std::int64_t before = 0;
  std::int64_t count = 0;
  std::int64_t first_step = 0;
  std::int64_t steps_each = 1;
  /// Which of each pass's launches to make.
  std::size_t first_launch = 0;
  std::size_t stop_launch = SIZE_MAX;
};

/// The time that a run goes between reports of its progress, at least.
inline constexpr std::chrono::milliseconds kProgressInterval{50};

/// Cuts a run into passes, and hands them out in batches, between which the host can look at it.
class Batches {
 public:
  struct Run {
    std::int64_t first_step = 0;
    std::int64_t steps = 0;
    /// The most steps of a pass, and whether a shorter one costs less.
    std::int64_t depth = 1;
    bool cheap = false;
    /// Whether the arrays rotate after each step of a pass, or once.
    bool rotates_each_step = true;
  };

  /// The first batch has at most `size` passes.
  Batches(const Run& run, std::int64_t size);

  [[nodiscard]] bool empty() const { return left_[0].count + left_[1].count == 0; }
  Passes next();
  /// Whether the last batch has taken long enough for a report.
  [[nodiscard]] bool slow() const { return std::chrono::steady_clock::now() - start_ >= kProgressInterval; }
  /// Doubles the size, if the last batch was full.
  void grow() { size_ *= full_ ? 2 : 1; }

  /// Of the batches that have been handed out.
  [[nodiscard]] std::int64_t steps() const { return steps_; }
  [[nodiscard]] std::int64_t turns() const { return turns_; }

 private:
  Run run_;
  std::array<Passes, 2> left_;
  std::int64_t size_;
  bool full_ = false;
  std::int64_t steps_ = 0;
  std::int64_t turns_ = 0;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace stencilc::runtime
