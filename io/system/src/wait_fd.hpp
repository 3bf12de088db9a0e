#pragma once

#include <weft/io/wait_fd.hpp>

namespace weft::io {

/// As `wait_fd`, but it does not keep the runtime alive.
Ready wait_fd_unreferenced(int fd, Ready wanted);

}  // namespace weft::io
