#pragma once

#include "distributed/rank.hpp"

namespace stencilc::runtime {

/// Takes a rank's part through runs of about `steps` steps. Collective, as is running it.
std::unique_ptr<Stepper> part_stepper(const Rank& rank, const Compiled& program, std::int64_t steps,
                                      OwnedArrays& owned);

}  // namespace stencilc::runtime
