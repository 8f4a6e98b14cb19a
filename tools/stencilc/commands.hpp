#pragma once

#include "settings.hpp"

namespace stencilc::tools {

/// Each returns the exit status.
int run_command(const Settings& settings);
int verify_command(const Settings& settings);
int emit_command(const Settings& settings);
int explain_command(const Settings& settings);
int bench_command(const Settings& settings);
int tune_command(const Settings& settings);

}  // namespace stencilc::tools
