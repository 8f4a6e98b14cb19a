#pragma once

#include <functional>

#include "generator.hpp"
#include "support/targets.hpp"

// scripts/test-arm runs the same seeds on x86-64 and then on aarch64. Without its variables these do nothing.

/// Leaves a digest of a seed's results in the folder STENCILC_TEST_RECORD, or checks them against the one in
/// STENCILC_TEST_EXPECT. All NaNs count as one.
void compare_architectures(Family family, int seed, const Case& made, const Arrays& results);

/// Compiles what `run` needs on the processor STENCILC_TEST_WARM into the cache, which spares an emulator the
/// compiler.
void warm_other_architecture(const std::function<void(const Machine&)>& run);
