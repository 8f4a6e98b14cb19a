#pragma once

// What the runtime needs of the architecture that it is built for, in the namespace `arch`.
#ifdef __aarch64__
#include "cpu/arch/aarch64.hpp"
#else
#include "cpu/arch/x86.hpp"
#endif
