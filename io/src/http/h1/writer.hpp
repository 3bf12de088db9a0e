#pragma once

#include <weft/http/response.hpp>

#include "bytes/outbox.hpp"
#include "http/h1/parser.hpp"

namespace weft::http::h1 {

/// Writes the answer to `request`. Returns whether the connection stays open, which both of them must want.
bool write_response(io::Outbox& output, const Message& request, const Response& response);

}  // namespace weft::http::h1
