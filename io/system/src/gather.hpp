#pragma once

#include <cstddef>
#include <optional>

#include <weft/ext/function_ref.hpp>
#include <weft/io/bytes.hpp>

namespace weft::io {

/// Joins what `next` returns until that is empty, or gives nothing once there are more than `limit` bytes. It
/// waits, because a large result is moved on the pool as it grows.
std::optional<Bytes> gather(ext::FunctionRef<Bytes()> next, std::size_t limit);

}  // namespace weft::io
