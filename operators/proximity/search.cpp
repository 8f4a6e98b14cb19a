#include "proximity/search.hpp"

#include <cmath>
#include <numbers>

#include "proximity/programs.hpp"

namespace stencilc::operators::proximity {
namespace {

constexpr std::int64_t kWord = 32;
/// From one level of the search to the next.
constexpr std::int64_t kRatio = 8;
/// The gaps of the columns that are searched together: what a CPU's caches hold, or what keeps a GPU busy.
constexpr std::int64_t kCpuPanelBytes = 8 << 20;
constexpr std::int64_t kGpuPanelBytes = 256 << 20;

/// The value as a pixel of type T, if there is such a pixel. Floats round, but not to zero or infinity.
template <class T>
std::optional<T> as_pixel(const Scalar& scalar) {
  // This holds every 64-bit integer.
  const long double value = visit_real([](auto number) { return static_cast<long double>(number); }, scalar);
  if constexpr (std::is_floating_point_v<T>) {
    const T rounded = static_cast<T>(value);
    if (std::isfinite(rounded) && (rounded == 0) == (value == 0)) return rounded;
  } else if (value >= std::numeric_limits<T>::lowest() && value <= std::numeric_limits<T>::max() &&
             static_cast<T>(value) == value) {
    return static_cast<T>(value);
  }
  return std::nullopt;
}

/// Those of `values` that the type can hold.
Array held_by(Type type, const std::vector<Scalar>& values) {
  return visit_type(type, [&]<class T>(T) {
    const auto fits = [](const Scalar& value) { return as_pixel<T>(value).has_value(); };
    Array held = Array::empty(type, {std::ranges::count_if(values, fits)});
    T* next = static_cast<T*>(held.data());
    for (const Scalar& value : values) {
      if (const std::optional<T> pixel = as_pixel<T>(value)) *next++ = *pixel;
    }
    return held;
  });
}

Arguments joined(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

Source::Source(Kernels& kernels, const View& pixels, const Window& window, const ProximityOptions& options)
    : kernels_(kernels),
      options_(options),
      pixels_(pixels),
      window_(window),
      base_(kWord * (window.col / kWord - 1)) {
  const Dims words{window.rows, groups_of(kWord, window.col + window.cols - base_) + 1};
  bits_ = scratch(Type::u32, words);
  before_ = scratch(Type::i32, words);
  after_ = scratch(Type::i32, words);
  ends_ = scratch(Type::i32, {window.rows, 2});
  rank_ = scratch(Type::i32, {window.rows});
  rows_ = scratch(Type::i32, {4 * groups_of(4, window.rows)});
  const Array values = held_by(pixels.type(), options.target_values);
  const Array wanted = scratch(pixels.type(), values.shape());
  copy(wanted, values, options.stream, kernels.options().context);
  kernels.get("proximity_survey", survey_program(pixels.type(), !options.target_values.empty()))(
      {{"raster", pixels},
       {"wanted", wanted},
       {"bits", bits_},
       {"before", before_},
       {"after", after_},
       {"ends", ends_},
       {"rank", rank_},
       {"rows", rows_},
       {"shift", window.col - base_}},
      {options.stream});
}

Window Source::occupied() const {
  std::vector<std::int32_t> ends(ends_.size());
  copy(View(ends.data(), ends_.shape()), ends_, options_.stream, kernels_.options().context);
  std::int64_t top = -1;
  std::int64_t bottom = -1;
  std::int32_t left = INT32_MAX;
  std::int32_t right = -1;
  for (std::int64_t row = 0; row < window_.rows; ++row) {
    if (ends[2 * row] < 0) continue;
    if (top < 0) top = row;
    bottom = row;
    left = std::min(left, ends[2 * row]);
    right = std::max(right, ends[2 * row + 1]);
  }
  return top < 0 ? Window() : Window{window_.row + top, base_ + left, bottom - top + 1, right - left + 1};
}

Arguments Source::coordinates(const Window& query, Array& held) const {
  std::vector<double> values;
  std::vector<std::tuple<const char*, std::int64_t, std::int64_t>> parts;
  const auto add = [&](const char* name, std::int64_t first, std::int64_t count, const auto& value) {
    parts.emplace_back(name, std::ssize(values), std::ssize(values) + count);
    for (std::int64_t i = first; i < first + count; ++i) values.push_back(value(i));
  };
  const auto x_within = [&](const Window& window) {
    return [&](std::int64_t i) {
      return coordinate(options_.x, std::clamp(i, window.col, window.col + window.cols - 1));
    };
  };
  const auto y = [&](std::int64_t i) { return coordinate(options_.y, i); };
  const auto weight = [&](std::int64_t i) {
    return options_.metric == Metric::great_circle ? std::cos(y(i) * (std::numbers::pi / 180)) : 1.0;
  };
  const std::int64_t first = query.col / kWord * kWord;
  add("source_x", base_, kWord * bits_.shape()[1], x_within(window_));
  add("query_x", first, kWord * groups_of(kWord, query.col + query.cols - first), x_within(query));
  add("source_y", window_.row, window_.rows, y);
  add("query_y", query.row, query.rows, y);
  add("source_weight", window_.row, window_.rows, weight);
  add("query_weight", query.row, query.rows, weight);
  held = scratch(Type::f64, {std::ssize(values)});
  copy(held, View(values.data(), held.shape()), options_.stream, kernels_.options().context);
  Arguments arguments;
  for (const auto& [name, start, stop] : parts) arguments.emplace_back(name, held.slice(0, start, stop));
  return arguments;
}

void Source::search(const Window& query, std::int64_t raster_width, const ProximityOutputs& outputs,
                    bool merge) const {
  SearchForm form{.metric = options_.metric,
                  .gpu = kernels_.gpu(),
                  .merge = merge,
                  .distance = outputs.distance.has_value(),
                  .direction = outputs.direction.has_value(),
                  .place = outputs.place.has_value(),
                  .allocation = outputs.allocation ? std::optional(pixels_.type()) : std::nullopt};
  const Kernel fill_gaps = kernels_.get("proximity_gaps", gaps_program(form.metric), true);
  const Kernel sample = kernels_.get("proximity_samples", search_program(form), true);
  form.last = true;
  const Kernel finish = kernels_.get("proximity_search", search_program(form), true);

  Array held;
  const Arguments tables =
      joined(coordinates(query, held), {{"bits", bits_},
                                        {"before", before_},
                                        {"after", after_},
                                        {"rank", rank_},
                                        {"rows", rows_},
                                        {"word_shift", query.col / kWord - base_ / kWord}});
  const double span =
      std::abs(coordinate(options_.y, window_.row) - coordinate(options_.y, window_.row + window_.rows - 1));
  const auto results = [&](const ProximityOutputs& wanted) -> Arguments {
    return {{"distance", wanted.distance.value_or(kernels_.nothing(Type::f32, 2))},
            {"allocation", wanted.allocation.value_or(kernels_.nothing(Type::f32, 2))},
            {"direction", wanted.direction.value_or(kernels_.nothing(Type::f32, 2))},
            {"place", wanted.place.value_or(kernels_.nothing(Type::i64, 2))},
            {"raster", wanted.allocation ? pixels_ : kernels_.nothing(Type::u8, 2)},
            {"row_shift", query.row - window_.row},
            {"span", span}};
  };
  const auto samples = [&](std::int64_t stride) { return groups_of(stride, query.rows - 1) + 1; };
  const float limit = options_.max_distance < std::numeric_limits<float>::max()
                          ? static_cast<float>(options_.max_distance)
                          : std::numeric_limits<float>::infinity();
  const Arguments last =
      joined(results(outputs), {{"bounds", kernels_.nothing(Type::i32, 4)},
                                {"samples", form.ties() ? query.rows : groups_of(8, query.rows)},
                                {"stride", 1},
                                {"width", query.cols},
                                {"query_shift", query.col % kWord},
                                {"source_shift", window_.col - base_},
                                {"first_index", window_.row * raster_width + base_},
                                {"raster_width", raster_width},
                                {"limit", limit}});

  const std::int64_t words = groups_of(kWord, query.col % kWord + query.cols);
  const std::int64_t word_bytes = std::max(rows_.size(), query.rows / kRatio) * kWord * size_of(Type::f64);
  const std::int64_t panel =
      std::clamp<std::int64_t>((kernels_.gpu() ? kGpuPanelBytes : kCpuPanelBytes) / word_bytes, 1, words);
  const Array gaps = scratch(Type::f64, {panel, rows_.size(), kWord});
  const Array least_gaps = scratch(Type::f64, {panel, rows_.size() / 4, kWord});
  // On a GPU a level takes as long as its longest search, so one of few samples saves nothing.
  const std::int64_t fewest = kernels_.gpu() ? 4 : 1;
  std::vector<std::pair<std::int64_t, Array>> levels;
  for (std::int64_t stride = form.ties() ? kRatio : kFinestStride;
       levels.empty() || stride * fewest < query.rows; stride *= kRatio)
    levels.emplace(levels.begin(), stride, scratch(Type::i32, {panel, samples(stride), 2, kWord}));

  const LaunchOptions launch{options_.stream};
  for (std::int64_t first = 0; first < words; first += panel) {
    const Arguments common = joined(tables, {{"gaps", gaps.slice(0, 0, std::min(panel, words - first))},
                                             {"least_gaps", least_gaps},
                                             {"first_word", first}});
    fill_gaps(common, launch);
    View coarser = kernels_.nothing(Type::i32, 4);
    for (const auto& [stride, bounds] : levels) {
      sample(
          joined(
              joined(common, results({})),
              {{"coarser", coarser}, {"bounds", bounds}, {"samples", bounds.shape()[1]}, {"stride", stride}}),
          launch);
      coarser = bounds;
    }
    finish(joined(joined(common, last), {{"coarser", coarser}}), launch);
  }
}

}  // namespace stencilc::operators::proximity
