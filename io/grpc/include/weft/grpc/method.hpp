#pragma once

#include <cstddef>
#include <string_view>

#include <weft/flow/flow.hpp>

namespace weft::grpc {

/// One `rpc` of a service, as `weft_grpc_library` declares it. `In` and `Out` are each a message, or a `Flow`
/// of messages for a stream.
template <class In, class Out>
struct Method {
  std::string_view path;  ///< "/package.Service/Method". The text must be static.
};

inline constexpr std::size_t default_max_message_size = std::size_t{4} << 20;

}  // namespace weft::grpc
