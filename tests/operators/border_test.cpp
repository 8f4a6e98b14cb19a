#include "stencilc/border.hpp"

#include "common/abi.hpp"
#include "support/targets.hpp"

namespace generated {
#define SC_INLINE inline
#include "common/basics.in"
#undef SC_INLINE
}  // namespace generated

TEST_CASE("the host and generated code fold borders alike") {
  const auto [mode, theirs] = GENERATE(table<sc::BorderMode, generated::Mode>({
      {sc::BorderMode::wrap, generated::kWrap},
      {sc::BorderMode::reflect, generated::kReflect},
      {sc::BorderMode::symmetric, generated::kSymmetric},
      {sc::BorderMode::edge, generated::kEdge},
  }));
  for (const std::int64_t n : {1, 2, 3, 4, 7}) {
    for (std::int64_t i = -5 * n; i < 6 * n; ++i) {
      INFO(sc::name_of(mode) << " at " << i << " of " << n);
      const std::int64_t cell = sc::border_position(mode, i, n).value_or(-1);
      if (i >= 0 && i < n) {
        CHECK(cell == i);
        continue;
      }
      CHECK(cell == generated::beyond<true>(theirs, i, n));
      if (i > -n && i < 2 * n - 1) CHECK(cell == generated::beyond<false>(theirs, i, n));
    }
  }
}

TEST_CASE("the other borders copy no cell") {
  const sc::BorderMode mode = GENERATE(sc::BorderMode::none, sc::BorderMode::constant,
                                       sc::BorderMode::dirichlet, sc::BorderMode::neumann);
  CHECK_FALSE(sc::border_position(mode, -1, 3).has_value());
  CHECK(sc::border_position(mode, 2, 3).value_or(-1) == 2);
  CHECK_FALSE(sc::border_position(mode, 3, 3).has_value());
}
