#pragma once

#include <cstdint>

#include <weft/http/response.hpp>
#include <weft/io/ext/output_queue.hpp>

#include "h1/parser.hpp"

namespace weft::http::h1 {

/// How the client finds the end of a body.
enum class Framing : std::uint8_t { length, chunks, close };

Framing framing_of(const ParsedRequest& request, const Response& response) noexcept;

/// Writes the answer to `request`, without its body if that is streamed. Returns whether the connection stays
/// open, which both of them must want.
bool write_response(io::OutputQueue& output, const ParsedRequest& request, const Response& response);

/// An empty one is the last.
void write_chunk(io::OutputQueue& output, const Bytes& piece);

}  // namespace weft::http::h1
