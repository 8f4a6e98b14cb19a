#pragma once

// IWYU pragma: begin_exports
#include "stencilc/array.hpp"
#include "stencilc/arrays.hpp"
#include "stencilc/border.hpp"
#include "stencilc/cache.hpp"
#include "stencilc/checkpoint.hpp"
#include "stencilc/context.hpp"
#include "stencilc/decomposition.hpp"
#include "stencilc/each.hpp"
#include "stencilc/error.hpp"
#include "stencilc/gradient.hpp"
#include "stencilc/half.hpp"
#include "stencilc/io.hpp"
#include "stencilc/kernel.hpp"
#include "stencilc/patch.hpp"
#include "stencilc/pictures.hpp"
#include "stencilc/program.hpp"
#include "stencilc/selection.hpp"
#include "stencilc/solver.hpp"
#include "stencilc/table.hpp"
#include "stencilc/tune.hpp"
// IWYU pragma: end_exports
