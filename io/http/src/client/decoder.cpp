#include "client/decoder.hpp"

#include <weft/io/detail/inflater.hpp>

#include "message/syntax.hpp"

namespace weft::http::client {
namespace {

/// A zlib header names its method, 8, in its first four bits. No encoder starts raw data with those.
Compression actual_format(Compression named, std::string_view start) noexcept {
  return named == Compression::zlib && (start[0] & 0x0f) != 8 ? Compression::raw : named;
}

/// For a handler of a decompressor's exception: throws it as a `ClientError`, and any other as it is.
[[noreturn]] void rethrow_for(const Transfer& transfer) {
  try {
    throw;
  } catch (const TruncatedData& error) {
    throw ClientError(Cause::closed, transfer.method(), transfer.url(), error.what());
  } catch (const CorruptData& error) {
    throw ClientError(Cause::protocol, transfer.method(), transfer.url(), error.what());
  } catch (const OutputTooLarge& error) {
    throw ClientError(Cause::too_large, transfer.method(), transfer.url(), error.what());
  }
}

}  // namespace

std::optional<Compression> compression_of(const ResponseHead& head) {
  if (!head.is_encoded || head.status == 204 || head.status == 304) return std::nullopt;
  const std::string_view coding = Headers(head.lines).find("Content-Encoding").value_or("");
  if (among(coding, {"gzip", "x-gzip"})) return Compression::gzip;
  if (equal_ignoring_case(coding, "deflate")) return Compression::zlib;
  return std::nullopt;
}

bool decode_pieces(const Transfer& transfer, Compression format, std::size_t limit,
                   ext::FunctionRef<Bytes()> next, ext::FunctionRef<bool(Bytes&&)> sink) {
  Bytes piece = next();
  if (piece.empty()) return true;  // Servers name an encoding for an empty body too.
  io::Inflater inflater(actual_format(format, piece), limit);
  inflater.ignore_trailing_data();
  bool in_sink = false;
  const auto pass = [&](Bytes&& plain) {
    in_sink = true;
    const bool wanted = sink(std::move(plain));
    in_sink = false;
    return wanted;
  };
  try {
    for (; !piece.empty(); piece = next()) {
      if (!inflater.read(piece, pass)) return false;
    }
    inflater.finish();
    return true;
  } catch (...) {
    if (in_sink) throw;
    rethrow_for(transfer);
  }
}

Bytes decode_whole(const Transfer& transfer, Compression format, std::size_t limit, Bytes body) {
  if (body.empty()) return body;
  try {
    return decompress(actual_format(format, body), body, {.max_size = limit});
  } catch (const TruncatedData&) {
    rethrow_for(transfer);
  } catch (const CorruptData&) {  // NOLINT(bugprone-empty-catch): the fast decoder takes no trailing data
  } catch (...) {
    rethrow_for(transfer);
  }
  std::vector<Bytes> pieces;
  decode_pieces(
      transfer, format, limit, [&] { return std::exchange(body, {}); },
      [&](Bytes&& plain) {
        pieces.push_back(std::move(plain));
        return true;
      });
  return join(pieces);
}

}  // namespace weft::http::client
