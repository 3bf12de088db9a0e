#pragma once

#include <string>

#include <weft/http/filters.hpp>
#include <weft/http/test_client.hpp>

#include "support/harness.hpp"

namespace weft::test {

/// "404 Not Found": the status, and the body without its last line break.
inline std::string shown(const http::Response& response) {
  std::string text = std::to_string(response.status()) + ' ' + std::string(response.body());
  if (text.ends_with('\n') || response.body().empty()) text.pop_back();
  return text;
}

/// All the values of a header, with "|" between them.
inline std::string header(const http::Response& response, std::string_view name) {
  std::string values;
  for (const http::Header each : response.headers()) {
    if (each.name == name) values.append(values.empty() ? "" : "|").append(each.value);
  }
  return values;
}

inline http::Handler says(const char* text) {
  return [text](http::Request&) { return text; };
}

/// Runs `body` in virtual time, with a client of `routes`.
inline void with_client(const http::Router& routes, ext::FunctionRef<void(const http::TestClient&)> body) {
  in_order([&] { body(http::TestClient(routes)); });
}

}  // namespace weft::test
