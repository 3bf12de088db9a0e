// Undoing a response's `Content-Encoding`, as leniently as browsers do: "deflate" may lack its zlib header,
// and what follows the compressed data is ignored. Both functions count as waits, and throw `ClientError`.
#pragma once

#include <cstddef>
#include <optional>

#include <weft/ext/function_ref.hpp>
#include <weft/io/gzip.hpp>

#include "client/transfer.hpp"

namespace weft::http::client {

/// What must be undone, if anything.
std::optional<Compression> compression_of(const ResponseHead& head);

/// Decodes what `next` returns until that is empty. Returns false as soon as `sink` does.
bool decode_pieces(const Transfer& transfer, Compression format, std::size_t limit,
                   ext::FunctionRef<Bytes()> next, ext::FunctionRef<bool(Bytes&&)> sink);

Bytes decode_whole(const Transfer& transfer, Compression format, std::size_t limit, Bytes body);

}  // namespace weft::http::client
