#include "values.hpp"

#include <fmt/format.h>

#include <cmath>

#include "support/targets.hpp"
#include "system/library.hpp"

namespace {

template <class T>
std::vector<T> edges_of() {
  using Limits = std::numeric_limits<std::conditional_t<sc::HalfFloat<T>, float, T>>;
  std::vector<T> edges = {T(Limits::quiet_NaN()), T(Limits::infinity()), T(Limits::denorm_min()),
                          T(Limits::max()),       T(Limits::lowest()),   T(-0.0)};
  if constexpr (sc::HalfFloat<T>) {
    edges[2].bits = 1;
    --edges[3].bits;
    --edges[4].bits;
  }
  return edges;
}

}  // namespace

void scatter_values(const sc::Array& array, Dice& dice) {
  const bool special = dice.chance(15);
  const std::int64_t count = array.size() * (is_complex(array.type()) ? 2 : 1);
  sc::visit_stored_type(part_type(array.type()), [&]<class T>(T) {
    const std::vector<T> edges = edges_of<T>();
    for (std::int64_t i = 0; i < count; ++i) {
      const T plain =
          is_float(sc::type_of<T>()) ? T(dice.between(-100000, 100000) / 99991.0) : T(dice.between(-3, 40));
      static_cast<T*>(array.data())[i] = special && dice.between(0, 300) == 0 ? dice.pick(edges) : plain;
    }
  });
}

void fill_with(const sc::View& array, const std::vector<double>& values) {
  sc::visit_stored_type(array.type(), [&]<class T>(T) {
    for (std::int64_t i = 0; i < array.size(); ++i)
      array.at<T>(sc::unravel(i, array.shape())) = static_cast<T>(values.at(i));
  });
}

std::string first_difference(const sc::View& expected, const sc::View& got) {
  if (is_complex(expected.type())) return first_difference(expected.as_real(), got.as_real());
  const std::vector<double> a = values_of(expected);
  const std::vector<double> b = values_of(got);
  std::vector<std::size_t> wrong;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (!(std::isnan(a[i]) && std::isnan(b[i])) && (a[i] != b[i] || std::signbit(a[i]) != std::signbit(b[i])))
      wrong.push_back(i);
  }
  if (wrong.empty()) return "";
  const auto where = [&](std::size_t i) {
    return to_string(sc::unravel(static_cast<std::int64_t>(i), expected.shape()));
  };
  return fmt::format("{} cells from {} to {}; the first is {}, not {}", wrong.size(), where(wrong[0]),
                     where(wrong.back()), b[wrong[0]], a[wrong[0]]);
}

std::pair<int, int> seeds(int usual_count) {
  const std::string given = sc::system::environment("STENCILC_TEST_SEEDS");
  const int times = sc::system::environment("STENCILC_TEST_LONG").empty() ? 1 : 8;
  if (given.empty()) return {0, times * usual_count};
  return {std::stoi(given), times * std::stoi(given.substr(given.find(':') + 1))};
}
