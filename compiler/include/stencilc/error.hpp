#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

namespace stencilc {

/// What has gone wrong. Each kind has an exception type of its own, such as ProgramError.
enum class ErrorKind : std::uint8_t { program, argument, schedule, toolchain, device, internal };

/// The base of everything that stencilc throws.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message, std::optional<std::int64_t> steps_done = std::nullopt)
      : std::runtime_error(message), kind_(kind), steps_done_(steps_done) {}
  /// Tells the kinds apart in a handler that catches them all.
  [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }
  /// If a bad index, a bad list or a NaN has ended a run: the whole steps that it had done.
  [[nodiscard]] std::optional<std::int64_t> steps_done() const noexcept { return steps_done_; }

 private:
  ErrorKind kind_;
  std::optional<std::int64_t> steps_done_;
};

/// An Error of one kind, which a handler can catch on its own.
template <ErrorKind Kind>
class ErrorOf : public Error {
 public:
  explicit ErrorOf(const std::string& message, std::optional<std::int64_t> steps = std::nullopt)
      : Error(Kind, message, steps) {}
};

/// The program is wrong whatever it is run on.
using ProgramError = ErrorOf<ErrorKind::program>;
/// An array, a value or a file does not suit the program.
using ArgumentError = ErrorOf<ErrorKind::argument>;
/// The requested schedule or launch shape is illegal or does not fit.
using ScheduleError = ErrorOf<ErrorKind::schedule>;
/// Clang or NVRTC is missing, or has failed.
using ToolchainError = ErrorOf<ErrorKind::toolchain>;
/// The device is missing, is out of memory, or has failed.
using DeviceError = ErrorOf<ErrorKind::device>;
/// A fault in stencilc itself.
using InternalError = ErrorOf<ErrorKind::internal>;

}  // namespace stencilc
