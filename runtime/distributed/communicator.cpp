#include "distributed/communicator.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "distributed/launcher.hpp"
#include "system/files.hpp"

namespace stencilc {
namespace {

class Alone final : public mpi::Transport {
 public:
  void send(const void*, std::size_t, int) override { throw InternalError("there is no rank to send to"); }
  void receive(void*, std::size_t, int) override { throw InternalError("there is no rank to hear from"); }
  void wait() override {}
  void largest(std::span<std::int64_t>) override {}
  void unite(void*, std::size_t) override {}
  void broadcast(void*, std::size_t, int) override {}
  void collect(const void* own, int bytes, void* all) override { std::memcpy(all, own, bytes); }
  void write_file(const char* path, std::span<const mpi::Piece> pieces) override {
    const system::SharedFile file(path);
    for (const mpi::Piece& piece : pieces) file.write_at(piece.offset, piece.data, piece.bytes);
    file.flush();
  }
};

std::int64_t fingerprint(std::string_view facts) {
  return static_cast<std::int64_t>(std::hash<std::string_view>()(facts) >> 2);
}

std::int64_t own_cores() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  return fingerprint(host.data() + std::string(reinterpret_cast<const char*>(&cores), sizeof cores));
}

/// An exception as a message to other ranks: its kind in one byte, and then its text.
std::string packed(const std::exception_ptr& failure) {
  const auto with = [](ErrorKind kind, const char* message) {
    return static_cast<char>(kind) + std::string(message);
  };
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    return with(error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    return with(ErrorKind::device, "out of memory");
  } catch (const std::exception& error) {
    return with(ErrorKind::argument, error.what());
  } catch (...) {
    return with(ErrorKind::argument, "an exception was thrown");
  }
}

[[noreturn]] void raise(ErrorKind kind, const std::string& message) {
  switch (kind) {
    case ErrorKind::program: throw ProgramError(message);
    case ErrorKind::argument: throw ArgumentError(message);
    case ErrorKind::schedule: throw ScheduleError(message);
    case ErrorKind::toolchain: throw ToolchainError(message);
    case ErrorKind::device: throw DeviceError(message);
    default: throw InternalError(message);
  }
}

}  // namespace

Communicator::State::State(std::unique_ptr<mpi::Transport> given)
    : transport(std::move(given)),
      sharing_cores(static_cast<int>(std::ranges::count(collect(own_cores()), own_cores()))) {
  if (runtime::widen_default_binding()) sharing_cores = 1;
}

bool Communicator::State::agree(const std::exception_ptr& failure, bool flag, std::string_view facts,
                                std::string_view what) {
  const std::int64_t own = fingerprint(facts);
  std::array<std::int64_t, 5> votes = {failure ? transport->size - transport->rank : 0, failure ? 0 : 1,
                                       flag ? 1 : 0, own, -own};
  transport->largest(votes);
  const auto [from_last, some_well, raised, most, least] = votes;
  ++agreements_;
  if (from_last == 0 && most == -least) return raised != 0;
  failed_at_ = agreements_;
  if (from_last == 0) throw ArgumentError(fmt::format("the ranks differ in {}", what));
  const int first = transport->size - static_cast<int>(from_last);
  const std::string mine = failure ? packed(failure) : "";
  std::string message = broadcast(mine, first);
  if (some_well == 0 && message == mine) std::rethrow_exception(failure);
  message.insert(std::min(message.find('\n', 1), message.size()), fmt::format(" (on rank {})", first));
  raise(static_cast<ErrorKind>(message[0]), message.substr(1));
}

void Communicator::State::together(const std::function<void()>& work) {
  const std::int64_t before = agreements_;
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    if (failed_at_ > before && failed_at_ == agreements_) throw;  // All know of it already.
    failure = std::current_exception();
  }
  agree(failure);
}

std::int64_t Communicator::State::largest(std::int64_t value) const {
  transport->largest({&value, 1});
  return value;
}

std::string Communicator::State::broadcast(std::string text, int root) const {
  std::size_t length = text.size();
  transport->broadcast(&length, sizeof length, root);
  text.resize(length);
  transport->broadcast(text.data(), length, root);
  return text;
}

Communicator::Communicator() : state_(std::make_shared<State>(std::make_unique<Alone>())) {}

Communicator Communicator::world() {
  // Never destroyed, since the other ranks may have gone by then.
  static const Communicator& all = *new Communicator(
      runtime::is_launched_rank() ? Communicator(std::make_shared<State>(mpi::open())) : Communicator());
  return all;
}

Communicator Communicator::from_handle(std::int64_t handle) {
  return Communicator(std::make_shared<State>(mpi::open(handle)));
}

int Communicator::rank() const { return state_->transport->rank; }
int Communicator::size() const { return state_->transport->size; }

int Communicator::gpu(const Context& context) const {
  return state_->transport->local_rank % std::max(context.cuda_devices(), 1);
}

void Communicator::together(const std::function<void()>& work) const { state_->together(work); }

}  // namespace stencilc
