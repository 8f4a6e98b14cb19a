// A libFuzzer target for the reader that STENCILC_FUZZ names. A refusal is fine; all else is a finding.
#include <sys/mman.h>
#include <unistd.h>

#include <map>

#include "cache/entry.hpp"
#include "cache/tuning_record.hpp"
#include "stencilc/stencilc.hpp"
#include "system/library.hpp"

namespace {

using namespace stencilc;

void require(bool condition) {
  if (!condition) std::abort();
}

std::string as_file(std::string_view bytes) {
  static const int file = memfd_create("input", 0);
  require(ftruncate(file, 0) == 0 && pwrite(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes));
  return "/proc/self/fd/" + std::to_string(file);
}

void language(std::string_view bytes) {
  const Program program = Program::parse(bytes);
  try {
    const std::string text = Program::parse(program.text()).text();
    require(text == program.text());
  } catch (const ProgramError& error) {
    // Loops and constants are printed written out, which can pass a limit.
    const std::string_view message = error.what();
    if (message.find("limit") == std::string::npos && message.find("more than") == std::string::npos)
      throw InternalError(program.text() + error.what());
  }
  emit(program, {.target = Target::parse(bytes.size() % 2 == 0 ? "cpu:avx2" : "cuda:sm_90")});
}

void npy(std::string_view bytes) {
  const Array array = load_npy(as_file(bytes));
  require(array.size() * size_of(array.type()) < std::ssize(bytes));
}

void weights(std::string_view bytes) {
  const Weights table = load_weights(as_file(bytes));
  require(table.shape().product() == std::ssize(table.values()));
}

void cache_files(std::string_view bytes) {
  constexpr std::size_t kKeyAt = 12;
  const std::string_view key = bytes.substr(std::min(kKeyAt, bytes.size()), 32);
  std::string fault;
  require(cache::decode(bytes, key, fault) || !fault.empty());
  require(tuning::decode(bytes, key, fault) || !fault.empty());
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto reader = std::map<std::string, void (*)(std::string_view)>{
      {"language", language},
      {"npy", npy},
      {"weights", weights},
      {"cache", cache_files}}.at(system::environment("STENCILC_FUZZ"));
  try {
    reader({reinterpret_cast<const char*>(data), size});
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::internal) throw;
  }
  return 0;
}
