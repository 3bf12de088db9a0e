#pragma once

#include <cstddef>
#include <string>

namespace weft::detail {

/// The tightest CPU quota on a process's cgroups and their ancestors, version 1 or 2, in cores, rounded up.
/// The largest number if there is none. `membership` is the process's `cgroup` file, and `root` is where
/// cgroups are mounted.
std::size_t cgroup_cores(const std::string& membership, const std::string& root);

}  // namespace weft::detail
