#pragma once

#include <cstdint>
#include <optional>

#include <weft/context.hpp>
#include <weft/flow/flow.hpp>
#include <weft/http/response.hpp>
#include <weft/time.hpp>

namespace weft::http {

/// A streamed body.
struct StreamedBody {
  /// Null unless the response has one.
  static const StreamedBody* of(const Response& response) noexcept;
  static void attach(Response& response, StreamedBody streamed);

  Flow<Bytes> flow;
  std::optional<std::uint64_t> length;
  Context context;
  std::optional<Delay> keep_alive;  ///< Only an event stream has it.
};

}  // namespace weft::http
