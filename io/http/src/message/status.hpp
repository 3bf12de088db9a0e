// What a response's head says in every version of HTTP.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <weft/http/response.hpp>

namespace weft::http {

/// Whether a response with this status may have a `Content-Length`.
constexpr bool has_length(int status) noexcept { return status >= 200 && status != 204 && status != 304; }

/// Whether it may have a body. If it has a length but no body, the length is zero.
constexpr bool has_body(int status) noexcept { return has_length(status) && status != 205; }

/// Whether `response` is sent with its body, as the answer to a request with this method.
inline bool sends_body(std::string_view method, const Response& response) noexcept {
  return has_body(response.status()) && method != "HEAD";
}

/// The value of `Content-Length`, if there is to be one.
inline std::optional<std::uint64_t> stated_length(const Response& response) noexcept {
  if (!has_body(response.status())) return has_length(response.status()) ? std::optional(0) : std::nullopt;
  return response.is_streamed() ? response.length() : response.body().size();
}

inline constexpr std::size_t date_size = std::string_view("Sun, 06 Nov 1994 08:49:37 GMT").size();

/// The value of `Date` for the present second. It lasts until this thread's next call.
std::string_view current_date() noexcept;

}  // namespace weft::http
