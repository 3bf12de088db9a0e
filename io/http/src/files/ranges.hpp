// Conditional and range requests, as in RFC 9110, sections 13 and 14.
#pragma once

#include <cstdint>
#include <ctime>
#include <string_view>

#include <weft/http/request.hpp>

namespace weft::http {

/// What is known of the thing that a request asks for.
struct Representation {
  std::string_view etag;  ///< Strong, with its quotes.
  std::time_t modified;
  std::uint64_t size;
};

struct RangeSelection {
  int status;  ///< 200, 206, 304, 412 or 416.
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
};

/// How to answer a GET or a HEAD. Several ranges get the one that covers them all.
RangeSelection select_part(const Request& request, const Representation& whole);

}  // namespace weft::http
