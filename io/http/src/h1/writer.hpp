#pragma once

#include <cstdint>

#include <weft/http/response.hpp>
#include <weft/io/ext/output_queue.hpp>

#include "h1/parser.hpp"

namespace weft::http::h1 {

/// How the client finds the end of a body.
enum class Framing : std::uint8_t { length, chunks, close };

Framing framing_of(const ParsedRequest& request, const Response& response) noexcept;

/// Writes the response to `request`, without the body if that is streamed. Returns whether the connection
/// stays open, which both the request and the response must allow.
bool write_response(io::OutputQueue& output, const ParsedRequest& request, const Response& response);

/// An empty piece writes the last chunk.
void write_chunk(io::OutputQueue& output, const Bytes& piece);

}  // namespace weft::http::h1
