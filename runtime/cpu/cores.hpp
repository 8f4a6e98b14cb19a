#pragma once

#include <sched.h>

#include <optional>
#include <string>

namespace stencilc::cpu {

/// The cores that threads which the caller starts may run on.
cpu_set_t allowed_cores();

/// The tightest CPU quota of this process's cgroups and those above them, rounded up to whole cores.
/// `root` stands before each path that is read.
std::optional<int> cgroup_quota(const std::string& root = "");

/// How many threads can run at once: the allowed cores, or the quota if that is less.
int usable_cores();

}  // namespace stencilc::cpu
