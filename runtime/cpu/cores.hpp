#pragma once

#include <sched.h>

#include <optional>
#include <string>

namespace stencilc::cpu {

/// The cores that threads which the caller starts may run on.
cpu_set_t allowed_cores();

/// Allows those threads these cores too, which `processes` of this machine share equally. The caller's own
/// threads stay where they are. For one call in a process.
void share_cores(const cpu_set_t& cores, int processes);

/// The tightest CPU quota of this process's cgroups and those above them, rounded up to whole cores.
/// `root` stands before each path that is read.
std::optional<int> cgroup_quota(const std::string& root = "");

/// How many threads can run at once: the allowed cores, or the quota if that is less, or this process's
/// share.
int usable_cores();

}  // namespace stencilc::cpu
