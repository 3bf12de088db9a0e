// What a response's head says in every version of HTTP.
#pragma once

#include <string_view>

namespace weft::http {

/// Whether a response with this status may have a `Content-Length`.
constexpr bool has_length(int status) noexcept { return status >= 200 && status != 204 && status != 304; }

/// Whether it may have a body. If it has a length but no body, the length is zero.
constexpr bool has_body(int status) noexcept { return has_length(status) && status != 205; }

inline constexpr std::size_t date_size = std::string_view("Sun, 06 Nov 1994 08:49:37 GMT").size();

/// The value of `Date` for the present second. It lasts until this thread's next call.
std::string_view current_date() noexcept;

}  // namespace weft::http
