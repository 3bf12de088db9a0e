#pragma once

#include <sys/types.h>

#include <cstddef>

#include <weft/ext/function_ref.hpp>

namespace weft::io {

/// For a system call that has no `MSG_NOSIGNAL`: calls `write`, which is to write `size` bytes, so that it
/// raises no `SIGPIPE`. Returns its count, or a negative `errno`.
ssize_t without_sigpipe(std::size_t size, ext::FunctionRef<ssize_t()> write) noexcept;

}  // namespace weft::io
