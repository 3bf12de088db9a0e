#pragma once

#include <string>

#include <weft/io/ext/fd.hpp>

namespace weft::io {

/// How many symbolic links one path may pass through, as in the kernel.
inline constexpr int most_links = 40;

/// Empty unless `name` is a symbolic link.
std::string link_target(int directory, const std::string& name);

/// What `openat2` does with `RESOLVE_BENEATH`, for a process whose sandbox refuses that call. An empty result
/// comes with an `errno`, which is `EXDEV` if `path` leads outside `root`. It blocks the thread.
Fd open_beneath(int root, std::string path, int flags, unsigned permissions);

}  // namespace weft::io
