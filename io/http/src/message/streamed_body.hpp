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

  /// Calls `trailers`, and checks what it returns. Throws `std::invalid_argument`.
  Bytes trailer_lines() const;

  Flow<Bytes> flow;
  std::optional<std::uint64_t> length;
  Context context;
  std::optional<Delay> keep_alive;  ///< Only an event stream has it.
  std::function<Fields()> trailers{};
  bool flushes_head = false;
};

}  // namespace weft::http
