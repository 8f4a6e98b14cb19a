#include "codegen/sort.hpp"

#include <limits>

#include "codegen/render.hpp"
#include "common/sort_abi.hpp"
#include "ir/node.hpp"
#include "stencilc_templates.hpp"

namespace stencilc::codegen {

std::int64_t SortForm::shared_bytes() const {
  constexpr int kBesideKeys = 25;
  return std::int64_t{sc_abi::kDigits} * (items() * (size_of(key) + value_bytes) + kBesideKeys);
}

std::string sort_source(const SortForm& form) {
  const bool gpu = form.backend == Backend::cuda;
  const auto word = [](int bytes) { return fmt::format("u{}", 8 * std::max(bytes, 1)); };
  return render(
             "common/sort.in",
             {{"abi", std::string(templates::text("common/sort_abi.hpp"))},
              {"key", word(size_of(form.key))},
              {"value", word(form.value_bytes)},
              {"count", word(form.count_bytes)},
              {"has_values", fmt::format("{}", form.value_bytes > 0)},
              {"signed", fmt::format("{}", is_signed_integer(form.key))},
              {"infinity",
               fmt::format("{:#x}ull",
                           is_float(form.key)
                               ? Expr(std::numeric_limits<double>::infinity()).node()->number->bits(form.key)
                               : 0)},
              {"inline", std::string(gpu ? "__device__ __forceinline__" : "static inline")}}) +
         (gpu ? render("cuda/sort.in", {{"items", std::to_string(form.items())},
                                        {"shared_bytes", std::to_string(form.shared_bytes())}})
              : render("cpu/sort.in"));
}

}  // namespace stencilc::codegen
