#include "config/cgroup.hpp"

#include <algorithm>
#include <fstream>
#include <limits>

namespace weft::detail {

namespace {

constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

std::size_t cores_in(const std::string& folder) {
  long quota = 0;  // "max" and -1 mean none.
  long period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<std::size_t>((quota + period - 1) / period) : unlimited;
}

}  // namespace

std::size_t cgroup_cores(const std::string& membership, const std::string& root) {
  std::size_t cores = unlimited;
  std::ifstream lines(membership);
  for (std::string id, controllers, path;
       getline(lines, id, ':') && getline(lines, controllers, ':') && getline(lines, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string mount = controllers.empty() ? root : root + "/cpu";
    // A container may see its own group at the mount point, under a path that only the host has.
    for (;; path.erase(path.rfind('/'))) {
      cores = std::min(cores, cores_in(mount + path));
      if (path.find('/') == std::string::npos) break;
    }
  }
  return cores;
}

}  // namespace weft::detail
