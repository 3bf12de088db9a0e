// How every version of HTTP treats a request's size, and words its refusals.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include <weft/http/response.hpp>

#include "bytes/buffer.hpp"

namespace weft::http {

inline std::string longer_than(std::size_t limit) {
  return " longer than " + std::to_string(limit) + " bytes";
}

inline Error head_too_large(std::size_t limit) { return {431, "the headers are" + longer_than(limit)}; }
inline Error body_too_large(std::size_t limit) { return {413, "the body is" + longer_than(limit)}; }
inline Error cut_short() { return {400, "the request is cut short"}; }
inline Error body_stalled() { return {408, "the body has stalled"}; }
inline Error unknown_expectation() { return {417, "only 100-continue can be expected"}; }

/// The least size that is over `limit`, if there is one.
constexpr std::size_t just_over(std::size_t limit) noexcept { return limit + (limit != SIZE_MAX ? 1 : 0); }

/// Makes room for the rest of a body and `spare` bytes, so that it does not move again. Announcing a length
/// costs a client nothing, so that waits until a fair share has arrived.
inline void expect_rest(io::Buffer& arrived, std::size_t length, std::size_t spare = 0) {
  constexpr std::size_t most_for_each_byte = 64;
  if (arrived.size() < length && arrived.size() > length / most_for_each_byte) {
    arrived.reserve(length - arrived.size() + spare);
  }
}

}  // namespace weft::http
