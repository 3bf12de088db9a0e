// The refusals that every version of HTTP words alike.
#pragma once

#include <cstddef>
#include <string>

#include <weft/http/response.hpp>

namespace weft::http {

inline std::string longer_than(std::size_t limit) {
  return " longer than " + std::to_string(limit) + " bytes";
}

inline Error head_too_large(std::size_t limit) { return {431, "the headers are" + longer_than(limit)}; }
inline Error body_too_large(std::size_t limit) { return {413, "the body is" + longer_than(limit)}; }
inline Error unknown_expectation() { return {417, "only 100-continue can be expected"}; }

}  // namespace weft::http
