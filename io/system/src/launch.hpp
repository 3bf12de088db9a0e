#pragma once

#include <array>
#include <string>
#include <vector>

#include <weft/io/process.hpp>

#include <weft/io/ext/fd.hpp>

namespace weft::io {

struct Launched {
  pid_t pid = 0;
  Fd pidfd;                 ///< Empty if other code has reaped the child already.
  std::array<Fd, 3> pipes;  ///< The parent's ends, which do not block, by the child's number.
};

/// Starts a program. It waits, and if it is cancelled there is no child.
Launched launch(const std::vector<std::string>& arguments, const ProcessOptions& options);

}  // namespace weft::io
