#include <fmt/format.h>
#include <png.h>

#include <algorithm>
#include <cmath>
#include <csetjmp>
#include <cstring>

#include "io/files.hpp"
#include "io/values.hpp"
#include "stencilc/io.hpp"
#include "stencilc/pictures.hpp"

namespace stencilc {
namespace {

/// Deflate cannot do better than this, so a header that claims more is wrong.
constexpr std::size_t kBestRatio = 1032;

/// libpng reports errors by longjmp, so what it calls and what calls it own nothing.
class Codec {
 public:
  explicit Codec(bool writes) : writes_(writes) {
    png = (writes ? png_create_write_struct : png_create_read_struct)(
        PNG_LIBPNG_VER_STRING, this,
        [](png_structp own, png_const_charp message) {
          std::snprintf(static_cast<Codec*>(png_get_error_ptr(own))->fault_.data(), kFaultBytes, "%s",
                        message);
          png_longjmp(own, 1);
        },
        [](png_structp, png_const_charp) {});
    info = png_create_info_struct(png);
    if (info == nullptr) throw std::bad_alloc();
  }
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  ~Codec() {
    writes_ ? png_destroy_write_struct(&png, &info) : png_destroy_read_struct(&png, &info, nullptr);
  }

  template <class Calls>
  void attempt(const std::string& path, const Calls& calls) {
    if (!succeeds(calls))
      throw ArgumentError(
          fmt::format("cannot {} {} as a PNG: {}", writes_ ? "write" : "read", path, fault_.data()));
  }

  png_structp png;
  png_infop info;

 private:
  static constexpr std::size_t kFaultBytes = 200;

  template <class Calls>
  [[gnu::noinline]] bool succeeds(const Calls& calls) {
    if (setjmp(png_jmpbuf(png)) != 0) return false;
    calls();
    return true;
  }

  bool writes_;
  std::array<char, kFaultBytes> fault_{};
};

std::vector<png_bytep> rows_of(const Array& pixels) {
  std::vector<png_bytep> rows(pixels.shape()[0]);
  for (std::size_t row = 0; row < rows.size(); ++row)
    rows[row] = static_cast<png_bytep>(pixels.data()) + row * pixels.strides()[0] * size_of(pixels.type());
  return rows;
}

/// Rounding may leave a value just outside, by less than half a level of 8 bits.
void check_range(const std::string& path, const std::vector<double>& numbers) {
  constexpr double kSlack = 0.5 / 255;
  const auto [low, high] = std::ranges::minmax(numbers);
  const bool has_nan = std::ranges::any_of(numbers, [](double number) { return std::isnan(number); });
  if (!has_nan && low > -kSlack && high < 1 + kSlack) return;
  throw ArgumentError(fmt::format(
      "cannot write {}: a PNG holds floats from 0 to 1, but these {}; scale or clip them, or draw them with "
      "--plot or save_plot",
      path, has_nan ? "include NaN" : fmt::format("run from {:g} to {:g}", low, high)));
}

Array quantised(const std::string& path, const View& values, int bits, const Context& context) {
  const std::vector<double> numbers = io::numbers_of(values, context);
  check_range(path, numbers);
  Array pixels = Array::empty(bits == 8 ? Type::u8 : Type::u16, values.shape());
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const long level = std::lround(std::clamp(numbers[i], 0.0, 1.0) * ((1 << bits) - 1));
    if (bits == 8) static_cast<std::uint8_t*>(pixels.data())[i] = level;
    if (bits == 16) static_cast<std::uint16_t*>(pixels.data())[i] = level;
  }
  return pixels;
}

}  // namespace

Array load_png(const std::string& path) {
  std::string bytes;
  io::with_input(path, [&](const system::InputFile& file) { bytes = file.read(std::size_t{1} << 40); });
  std::string_view rest = bytes;
  Codec codec(false);
  std::size_t packed_bytes = 0;
  codec.attempt(path, [&] {
    png_set_read_fn(codec.png, &rest, [](png_structp png, png_bytep to, std::size_t count) {
      std::string_view& left = *static_cast<std::string_view*>(png_get_io_ptr(png));
      if (count > left.size()) png_error(png, "it is cut short");
      std::memcpy(to, left.data(), count);
      left.remove_prefix(count);
    });
    png_read_info(codec.png, codec.info);
    packed_bytes = png_get_rowbytes(codec.png, codec.info) * png_get_image_height(codec.png, codec.info);
    if (packed_bytes / kBestRatio > bytes.size())
      png_error(codec.png, "it is too short for the size that it claims");
    png_set_expand(codec.png);
    png_set_swap(codec.png);
    png_set_interlace_handling(codec.png);
    png_read_update_info(codec.png, codec.info);
  });
  Dims shape{png_get_image_height(codec.png, codec.info), png_get_image_width(codec.png, codec.info)};
  if (const int channels = png_get_channels(codec.png, codec.info); channels > 1) shape.push_back(channels);
  Array pixels = Array::empty(png_get_bit_depth(codec.png, codec.info) == 16 ? Type::u16 : Type::u8, shape);
  std::vector<png_bytep> rows = rows_of(pixels);
  codec.attempt(path, [&] {
    png_read_image(codec.png, rows.data());
    png_read_end(codec.png, nullptr);
  });
  return pixels;
}

void save_png(const std::string& path, const View& pixels, int bits, const Context& context) {
  check_suffix(path, {".png"});
  const Dims& shape = pixels.shape();
  const Type type = pixels.type();
  const bool levels = type == Type::u8 || type == Type::u16;
  if (shape.size() < 2 || shape.size() > 3 || (shape.size() == 3 && shape[2] > 4) || pixels.size() == 0 ||
      std::max(shape[0], shape[1]) > INT32_MAX || (is_integer(type) && !levels)) {
    throw ArgumentError(
        fmt::format("cannot write {}: a PNG has rows, columns and 1 to 4 channels of u8, u16, bools or "
                    "floats, not {} of shape {}; plot it instead",
                    path, name_of(type), to_string(shape)));
  }
  if (bits != 8 && bits != 16) throw ArgumentError(fmt::format("a PNG has 8 or 16 bits, not {}", bits));
  const Array dense = levels ? io::in_c_order(pixels, context) : quantised(path, pixels, bits, context);
  std::vector<png_bytep> rows = rows_of(dense);
  constexpr std::array kKinds = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                 PNG_COLOR_TYPE_RGBA};
  std::string bytes;
  Codec codec(true);
  codec.attempt(path, [&] {
    const auto append = [](png_structp png, png_bytep from, std::size_t count) {
      static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<const char*>(from), count);
    };
    png_set_write_fn(codec.png, &bytes, append, [](png_structp) {});
    png_set_IHDR(codec.png, codec.info, shape[1], shape[0], 8 * size_of(dense.type()),
                 kKinds.at(shape.size() == 2 ? 0 : shape[2] - 1), PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_rows(codec.png, codec.info, rows.data());
    png_write_png(codec.png, codec.info, PNG_TRANSFORM_SWAP_ENDIAN, nullptr);
  });
  save_file(path, bytes);
}

Array pixels_for(const Field& field, const View& pixels) {
  const FieldOptions& options = field.options();
  const std::int64_t channels = pixels.rank() == 3 ? pixels.shape()[2] : 1;
  const std::int64_t colours = channels < 3 ? 1 : 3;
  const std::int64_t wanted = options.components.product();
  const Type type = options.type;
  const bool holds = is_float(type) || type == Type::boolean || type == pixels.type() ||
                     size_of(type) > size_of(pixels.type());
  if (pixels.rank() < 2 || options.rank != 2 || options.components.size() > 1 || !holds ||
      (wanted != 1 && wanted != 3 && wanted != channels)) {
    throw ArgumentError(
        fmt::format("a picture of {} with shape {} does not suit '{}', which is {}[{}D] with {} component{}",
                    name_of(pixels.type()), to_string(pixels.shape()), field.name(), name_of(type),
                    options.rank, wanted, wanted == 1 ? "" : "s"));
  }
  const std::vector<double> levels = io::numbers_of(pixels, Context::shared());
  const double white = pixels.type() == Type::u8 ? 255 : 65535;
  Array values = Array::empty(type, pixels.shape().sub(0, 2).concat(options.components));
  visit_stored_type(type, [&]<class T>(T) {
    for (std::int64_t i = 0; i < values.size(); ++i) {
      const double* const pixel = &levels[i / wanted * channels];
      // The weights are those of ITU-R BT.601.
      double level = wanted == 1 && colours == 3 ? (299 * pixel[0] + 587 * pixel[1] + 114 * pixel[2]) / 1000
                                                 : pixel[wanted == 3 && colours == 1 ? 0 : i % wanted];
      if (channels > colours && wanted != channels) level = std::lerp(white, level, pixel[colours] / white);
      static_cast<T*>(values.data())[i] = static_cast<T>(is_float(type) ? level / white : std::round(level));
    }
  });
  return values;
}

}  // namespace stencilc
