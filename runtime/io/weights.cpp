#include <fmt/format.h>

#include <complex>

#include "io/files.hpp"
#include "io/weights_text.hpp"
#include "ir/limits.hpp"
#include "stencilc/half.hpp"
#include "stencilc/io.hpp"
#include "stencilc/text.hpp"

namespace stencilc {

Weights weights_of(const View& array) {
  if (array.rank() < 1 || array.rank() > kMaxRank || array.size() == 0 ||
      array.size() > limits::kTableEntries) {
    throw ArgumentError(
        fmt::format("weights cannot have the shape {}: they take 1 to {} axes and 1 to {} entries",
                    to_string(array.shape()), kMaxRank, limits::kTableEntries));
  }
  std::vector<Expr> values;
  for (std::int64_t flat = 0; flat < array.size(); ++flat) {
    const Dims place = unravel(flat, array.shape());
    if (array.type() == Type::c64) {
      values.emplace_back(array.at<std::complex<float>>(place));
    } else if (array.type() == Type::c128) {
      values.emplace_back(array.at<std::complex<double>>(place));
    } else {
      visit_stored_type(array.type(), [&]<class T>(T) {
        values.emplace_back(static_cast<std::conditional_t<HalfFloat<T>, float, T>>(array.at<T>(place)));
      });
    }
  }
  return Weights::from(array.shape(), std::move(values));
}

Weights load_weights(const std::string& path) {
  std::string bytes;
  io::with_input(path, [&](const system::InputFile& file) { bytes = file.read(limits::kSourceBytes + 1); });
  if (bytes.starts_with("\x93NUMPY") || path.ends_with(".npy")) return weights_of(load_npy(path));
  if (bytes.size() > limits::kSourceBytes) {
    throw ArgumentError(fmt::format("{} is longer than the limit of {} bytes", path, limits::kSourceBytes));
  }
  try {
    return io::parse_weights(path, decode_text(bytes, path));
  } catch (const ProgramError& error) {
    throw ArgumentError(error.what());
  }
}

}  // namespace stencilc
