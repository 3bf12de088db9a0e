#pragma once

#include <cstdint>
#include <string_view>

#include <weft/grpc/status.hpp>
#include <weft/time.hpp>

namespace weft::grpc {

enum class Side : std::uint8_t { server, client };

/// For a call that began at `start` and has just ended. `path` is a `Method`'s. Any thread.
void count_call(Side side, std::string_view path, Code code, TimePoint start);

}  // namespace weft::grpc
