// The transpose of reads at computed indices, and of values that all cells share.
#pragma once

#include "derivatives/gathers.hpp"

namespace stencilc::derivatives {

/// The sum of a value over all the cells of a statement, also those beyond its target `model`.
Expr total_of(const ForwardStep& step, Draft& draft, const Expr& value, int model,
              const analysis::Margin& reach);

/// Adds one number to the element of `target` at which a read of the forward `field` lands.
void add_at(const ForwardStep& step, Draft& draft, const Expr& target, int field,
            const std::vector<Expr>& indices, const Expr& amount);

/// The same for each cell of a statement. The amounts are added as integers, so that their order does not
/// matter.
void scatter(const ForwardStep& step, Draft& draft, const Expr& target, const Reading& reading,
             const std::vector<Expr>& indices, const Expr& amounts);

}  // namespace stencilc::derivatives
