// NumPy's .npy format, versions 1 to 3.
#include "io/npy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "io/files.hpp"
#include "stencilc/io.hpp"

namespace stencilc {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kLongestHeader = 1 << 20;
constexpr char kOwnOrder = std::endian::native == std::endian::little ? '<' : '>';

std::string code_of(Type type) {
  // NumPy has no bfloat16, and saves that of ml_dtypes as two raw bytes.
  if (type == Type::bf16) return "V2";
  const char kind = is_float(type)              ? 'f'
                    : is_complex(type)          ? 'c'
                    : is_signed_integer(type)   ? 'i'
                    : is_unsigned_integer(type) ? 'u'
                                                : 'b';
  return fmt::format("{}{}", kind, size_of(type));
}

double bytes_of(const io::NpyHeader& header) {
  double bytes = size_of(header.type);
  for (const std::int64_t extent : header.shape) bytes *= static_cast<double>(extent);
  return bytes;
}

void check_length(const std::string& path, const io::NpyHeader& header, double found) {
  const double wanted = bytes_of(header);
  if (found == wanted) return;
  throw ArgumentError(fmt::format("{} {}: {} of shape {} takes {:.0f} bytes, but it has {:.0f}", path,
                                  found < wanted ? "is cut short" : "does not match its header",
                                  name_of(header.type), to_string(header.shape), wanted, found));
}

class Reader {
 public:
  Reader(const std::string& path, const system::InputFile& file) : path_(path), file_(file) {}

  io::NpyHeader read() {
    read_header();
    const std::string descr = quoted(value_of("descr"));
    const Type type = type_from(descr);
    const std::string_view order = value_of("fortran_order");
    if (!order.starts_with("True") && !order.starts_with("False"))
      refuse("has a damaged header: no fortran_order");
    return {type, shape_from(value_of("shape")), order.starts_with("True") ? Layout::f : Layout::c,
            (descr[0] == '<' || descr[0] == '>') && descr[0] != kOwnOrder, offset_};
  }

 private:
  [[noreturn]] void refuse(std::string_view problem) const {
    throw ArgumentError(fmt::format("{} {}", path_, problem));
  }

  std::string take(std::size_t bytes) {
    std::string taken = file_.read(bytes);
    if (taken.size() < bytes) refuse("is cut short in its header");
    offset_ += bytes;
    return taken;
  }

  void read_header() {
    const std::string magic = file_.read(kMagic.size());
    offset_ = magic.size();
    if (magic.empty()) refuse("is empty");
    if (magic.starts_with("PK"))
      refuse("is a zip archive such as .npz, not a .npy file; save one array with numpy.save");
    if (magic.starts_with('\x80')) refuse("is a pickle, not a .npy file; save the array with numpy.save");
    if (!kMagic.starts_with(magic)) refuse("is not a .npy file; save the array with numpy.save");
    const std::string version = take(2);
    if (version[0] < 1 || version[0] > 3) {
      refuse(fmt::format("has .npy version {}; versions 1 to 3 can be read", static_cast<int>(version[0])));
    }
    std::size_t length = 0;
    const std::string field = take(version[0] == 1 ? 2 : 4);
    for (std::size_t i = field.size(); i-- > 0;) length = length << 8 | static_cast<unsigned char>(field[i]);
    if (length > kLongestHeader) refuse("has a damaged header: it is far too long");
    header_ = take(length);
    std::erase_if(header_, [](char byte) { return byte == ' ' || byte == '\n' || byte == '\t'; });
    std::ranges::replace(header_, '"', '\'');
    std::ranges::replace_if(header_, [](char byte) { return byte < ' ' || byte > '~'; }, '?');
  }

  /// The header from the key's value on.
  [[nodiscard]] std::string_view value_of(std::string_view key) const {
    const std::string label = fmt::format("'{}':", key);
    const std::size_t at = header_.find(label);
    if (at == std::string::npos) refuse(fmt::format("has a damaged header: no {}", key));
    return std::string_view(header_).substr(at + label.size());
  }

  [[nodiscard]] std::string quoted(std::string_view value) const {
    if (value.starts_with('[')) refuse("holds records; save each of their fields as an array of its own");
    if (!value.starts_with('\'') || value.starts_with("''") || value.size() < 2)
      refuse("has a damaged header: no type");
    return std::string(value.substr(1, std::min<std::size_t>(value.find('\'', 1) - 1, 20)));
  }

  [[nodiscard]] Type type_from(const std::string& descr) const {
    const std::string code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    for (int type = 0; type < kTypeCount; ++type) {
      if (code == code_of(static_cast<Type>(type))) return static_cast<Type>(type);
    }
    if (code.starts_with('O')) refuse("holds pickled Python objects, not numbers");
    refuse(
        fmt::format("holds the type '{}'; the types are float16, bfloat16, float32, float64, complex64, "
                    "complex128, bool and integers",
                    descr));
  }

  [[nodiscard]] Dims shape_from(std::string_view value) const {
    Dims shape;
    for (bool first = true; !value.starts_with(')') || first; first = false) {
      if (!value.starts_with(first ? '(' : ',')) refuse("has a damaged header: no shape");
      value.remove_prefix(1);
      if (value.starts_with(')')) break;
      std::int64_t extent = 0;
      const auto [end, error] = std::from_chars(value.begin(), value.end(), extent);
      if (error != std::errc() || extent < 0) refuse("has a damaged header: no shape");
      if (shape.size() == Dims::kCapacity) refuse(fmt::format("has more than {} axes", Dims::kCapacity));
      shape.push_back(extent);
      value = {end, value.end()};
      if (value.starts_with('L')) value.remove_prefix(1);  // As Python 2 wrote them.
    }
    return shape;
  }

  const std::string& path_;
  const system::InputFile& file_;
  std::string header_;
  std::size_t offset_ = 0;
};

}  // namespace

io::NpyHeader io::NpyHeader::read(const std::string& path, const system::InputFile& file) {
  const NpyHeader header = Reader(path, file).read();
  if (S_ISREG(file.status().st_mode))
    check_length(path, header,
                 static_cast<double>(file.status().st_size) - static_cast<double>(header.offset));
  return header;
}

std::string io::NpyHeader::bytes() const {
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': {}, 'shape': {}, }}",
                                 size_of(type) == 1 ? '|' : kOwnOrder, code_of(type),
                                 layout == Layout::f ? "True" : "False", to_string(shape));
  constexpr std::size_t kPrefix = kMagic.size() + 4;
  text.resize((kPrefix + text.size() + 64) / 64 * 64 - kPrefix, ' ');
  text.back() = '\n';
  return std::string(kMagic) +
         std::string{1, 0, static_cast<char>(text.size()), static_cast<char>(text.size() >> 8)} + text;
}

void io::NpyHeader::settle(const View& dense) const {
  auto* const data = static_cast<unsigned char*>(dense.data());
  const std::size_t length = dense.size() * size_of(type);
  const int word = size_of(part_type(type));
  for (std::size_t at = 0; swapped && at < length; at += word) std::reverse(data + at, data + at + word);
  if (type == Type::boolean)
    std::replace_if(data, data + length, [](unsigned char byte) { return byte > 1; }, 1);
}

Array load_npy(const std::string& path) {
  Array array;
  io::with_input(path, [&](const system::InputFile& file) {
    const io::NpyHeader header = io::NpyHeader::read(path, file);
    array = Array::empty(header.type, header.shape, {.layout = header.layout});
    check_length(path, header,
                 static_cast<double>(file.read(array.data(), array.size() * size_of(header.type))));
    header.settle(array);
  });
  return array;
}

View describe_npy(const std::string& path) {
  io::NpyHeader header;
  io::with_input(path, [&](const system::InputFile& file) { header = io::NpyHeader::read(path, file); });
  std::ignore = View(nullptr, header.type, header.shape);  // It checks the sizes.
  return {nullptr, header.type, header.shape, dense_strides(header.shape, header.layout)};
}

void save_npy(const std::string& path, const View& array, const Context& context) {
  check_suffix(path, {".npy"});
  const bool fortran = array.strides() != dense_strides(array.shape()) &&
                       array.strides() == dense_strides(array.shape(), Layout::f);
  Array packed;
  const void* data = array.data();
  if (array.device() != Device::host() || (!fortran && array.strides() != dense_strides(array.shape()))) {
    packed = Array::empty(array.type(), array.shape(),
                          {.layout = fortran ? Layout::f : Layout::c, .context = context});
    copy(packed, array, {}, context);
    data = packed.data();
  }
  io::with_output(path, [&](const system::OutputFile& file) {
    file.write(io::NpyHeader{array.type(), array.shape(), fortran ? Layout::f : Layout::c}.bytes());
    file.write(
        {static_cast<const char*>(data), static_cast<std::size_t>(array.size() * size_of(array.type()))});
  });
}

}  // namespace stencilc
