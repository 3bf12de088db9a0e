#pragma once

#include <weft/http/headers.hpp>
#include <weft/io/bytes.hpp>

namespace weft::grpc {

/// Whether the headers' `grpc-accept-encoding` has gzip.
bool accepts_gzip(http::Headers headers) noexcept;

/// The message in gzip, or as it is if that gains little. Both have their prefix. Counts as a wait.
Bytes compressed(const Bytes& message);

}  // namespace weft::grpc
