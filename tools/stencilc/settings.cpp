#include "settings.hpp"

#include <fmt/format.h>

#include <charconv>

#include "common/main.hpp"

namespace stencilc::tools {
namespace {

template <class T>
std::optional<T> parse_number(std::string_view text) {
  T value{};
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

/// "2j", "1-0.5j", or the same in brackets, as Python prints it.
std::optional<std::complex<double>> parse_complex(std::string_view text) {
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
  if (!text.ends_with('j')) return std::nullopt;
  text.remove_suffix(1);
  if (const auto alone = parse_number<double>(text)) return std::complex(0.0, *alone);
  for (std::size_t at = 0; (at = text.find_first_of("+-", at + 1)) != std::string_view::npos;) {
    const auto re = parse_number<double>(text.substr(0, at));
    const auto im = parse_number<double>(text.substr(at));
    if (re && im) return std::complex(*re, *im);
  }
  return std::nullopt;
}

std::optional<Dim3> parse_dim3(const std::string& flag, const std::string& text) {
  const Dims sizes = parse_dims(flag, text);
  if (sizes.size() > 3) throw UsageError(fmt::format("{} takes up to 3 sizes, not '{}'", flag, text));
  if (sizes.empty()) return std::nullopt;
  const Dims all = sizes.concat({1, 1});
  return Dim3{all[0], all[1], all[2]};
}

}  // namespace

Dims parse_dims(const std::string& flag, const std::string& text) {
  Dims dims;
  for (std::size_t at = 0, end = 0; !text.empty() && at <= text.size(); at = end + 1) {
    end = std::min(text.find_first_of(",x", at), text.size());
    const auto value = parse_number<std::int64_t>(std::string_view(text).substr(at, end - at));
    if (!value || dims.size() == kMaxRank)
      throw UsageError(
          fmt::format("{} takes up to {} whole numbers such as 64,32, not '{}'", flag, kMaxRank, text));
    dims.push_back(*value);
  }
  return dims;
}

Scalar parse_scalar(const std::string& flag, const std::string& text) {
  if (text == "true" || text == "True") return std::int64_t{1};
  if (text == "false" || text == "False") return std::int64_t{0};
  if (const auto whole = parse_number<std::int64_t>(text)) return *whole;
  if (const auto large = parse_number<std::uint64_t>(text)) return *large;
  if (const auto real = parse_number<double>(text)) return *real;
  if (const auto both = parse_complex(text)) return *both;
  const std::size_t slash = text.find('/');
  const auto top = parse_number<double>(text.substr(0, slash));
  const auto bottom = parse_number<double>(text.substr(slash + 1));
  if (top && bottom && *bottom != 0) return *top / *bottom;
  throw UsageError(fmt::format("{} takes a number, not '{}'{}", flag, text,
                               text.find(',') != std::string::npos ? "; the decimal mark is a point" : ""));
}

std::pair<std::string, std::string> split_pair(const std::string& text) {
  const std::size_t equals = text.find('=');
  // No name has a slash, but a folder's may have an equals sign.
  if (equals == std::string::npos || text.find('/') < equals) return {"", text};
  return {text.substr(0, equals), text.substr(equals + 1)};
}

bool has_suffix(std::string_view path, std::string_view suffix) {
  return path.size() >= suffix.size() && std::ranges::equal(path.substr(path.size() - suffix.size()), suffix,
                                                            [](char a, char b) { return (a | 0x20) == b; });
}

Options options_of(const Settings& settings) {
  Options options{.threads = settings.threads,
                  .lazy = true,
                  .tuned = !settings.untuned,
                  .flush_subnormals = settings.flush_subnormals};
  try {
    options.target = Target::parse(settings.target);
    options.math = parse_math(settings.math);
    options.schedule = Schedule::parse(settings.schedule);
    if (!settings.indexing.empty()) options.schedule.indexing = parse_indexing(settings.indexing);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  if (settings.device && options.target.backend != Backend::cuda)
    throw UsageError("--device picks a GPU, so it needs --target cuda");
  options.target.device = settings.device.value_or(options.target.device);
  if (!settings.block.empty()) options.schedule.block = parse_dim3("--block", settings.block);
  if (settings.no_range_check) options.schedule.range_check = false;
  if (settings.no_permute_block) options.schedule.permute_block = false;
  if (settings.max_registers != 0) options.schedule.max_registers = settings.max_registers;
  return options;
}

LaunchOptions launch_of(const Settings& settings) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): CUDA's handle for the thread's own stream is 2.
  const Stream stream{settings.stream == "per-thread" ? reinterpret_cast<void*>(2) : nullptr};
  return {.stream = stream, .grid = parse_dim3("--grid", settings.grid)};
}

}  // namespace stencilc::tools
