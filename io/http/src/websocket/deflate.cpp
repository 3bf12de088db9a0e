#include "websocket/deflate.hpp"

#include <new>

#include <weft/io/detail/inflater.hpp>

#include "message/field_value.hpp"
#include "websocket/frame.hpp"

namespace weft::ws {
namespace {

using namespace std::string_view_literals;

/// `Socket::send` never waits, so it compresses in place. This much takes several milliseconds.
constexpr std::size_t most_deflated = std::size_t{1} << 20;

/// A flush ends with these bytes, which the sender leaves out.
constexpr std::string_view flush_marker = "\0\0\xff\xff"sv;
constexpr std::string_view empty_final_block = "\1\0\0\xff\xff"sv;

/// Zero unless it is a number from 8 to 15, which may be quoted.
std::uint8_t window_bits_of(std::string_view value) {
  if (value.size() > 2 && value.starts_with('"') && value.ends_with('"'))
    value = value.substr(1, value.size() - 2);
  for (std::uint8_t bits = 8; bits <= MAX_WBITS; ++bits) {
    if (value == std::to_string(bits)) return bits;
  }
  return 0;
}

struct ZlibCompressor : z_stream {
  ZlibCompressor() : z_stream{} {
    constexpr int usual_memory_level = 8;
    if (deflateInit2(this, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, usual_memory_level, Z_DEFAULT_STRATEGY) !=
        Z_OK)
      throw std::bad_alloc();
  }
  ZlibCompressor(const ZlibCompressor&) = delete;
  ZlibCompressor& operator=(const ZlibCompressor&) = delete;
  ~ZlibCompressor() { deflateEnd(this); }
};

}  // namespace

std::optional<DeflateTerms> DeflateTerms::parse(std::string_view element) {
  if (http::cut_element(element, ';') != "permessage-deflate") return std::nullopt;
  DeflateTerms terms;
  while (!element.empty()) {
    std::string_view value = http::cut_element(element, ';');
    const bool has_value = value.find('=') != std::string_view::npos;
    const std::string_view name = http::trim(http::cut(value, '='));
    const auto set_flag = [&](bool& flag) { return !has_value && !std::exchange(flag, true); };
    const auto set_bits = [&](std::uint8_t& bits, std::uint8_t implied) {
      return std::exchange(bits, has_value ? window_bits_of(http::trim(value)) : implied) == 0 && bits != 0;
    };
    const bool is_valid =
        (name == "server_no_context_takeover" && set_flag(terms.server_no_context_takeover)) ||
        (name == "client_no_context_takeover" && set_flag(terms.client_no_context_takeover)) ||
        (name == "server_max_window_bits" && set_bits(terms.server_max_window_bits, 0)) ||
        (name == "client_max_window_bits" && set_bits(terms.client_max_window_bits, MAX_WBITS));
    if (!is_valid) return std::nullopt;
  }
  return terms;
}

DeflateAgreement accept_deflate(http::Headers request) {
  std::optional<DeflateTerms> offer;
  any_element(request, "Sec-WebSocket-Extensions", [&](std::string_view element) {
    offer = DeflateTerms::parse(element);
    return offer.has_value();
  });
  if (!offer) return {};
  const std::uint8_t bits = offer->server_max_window_bits;
  if (bits == 0) return {std::string(deflate_terms), MAX_WBITS};
  return {std::string(deflate_terms).append("; server_max_window_bits=").append(std::to_string(bits)), bits};
}

std::optional<Bytes> deflate_message(std::string_view message, std::uint8_t window_bits) {
  // A message that fits in a smaller window cannot refer further back than that window allows.
  const std::size_t most = window_bits < MAX_WBITS ? std::size_t{1} << window_bits : most_deflated;
  if (message.size() > most) return std::nullopt;
  io::Buffer packed;
  packed.reserve(message.size());
  thread_local ZlibCompressor zlib;
  deflateReset(&zlib);
  zlib.next_in = reinterpret_cast<const Bytef*>(message.data());
  zlib.avail_in = static_cast<uInt>(message.size());
  zlib.next_out = reinterpret_cast<Bytef*>(packed.end());
  zlib.avail_out = static_cast<uInt>(message.size());
  if (deflate(&zlib, Z_SYNC_FLUSH) != Z_OK || zlib.avail_out == 0) return std::nullopt;
  packed.commit(zlib.total_out - flush_marker.size());
  return packed.take_compact();
}

Bytes inflate_message(std::string_view payload, std::size_t limit, http::MemoryCharge& charge) {
  if (payload.empty()) return {};
  io::Buffer message;
  try {
    io::Inflater inflater(Compression::raw, limit);
    inflater.allow_many_streams();  // A sender may end its blocks with a final one.
    // With a final block after it, a message that stops in the middle of a block fails to end.
    for (const std::string_view part : {payload, flush_marker, empty_final_block}) {
      inflater.read(part, [&](Bytes&& piece) {
        const std::size_t size = message.size() + piece.size();
        if (size > http::MemoryBudget::small && !charge.try_resize(size))
          throw ProtocolViolation(Close::try_again_later, no_room);
        message.append(piece);
        return true;
      });
    }
    inflater.finish();
  } catch (const OutputTooLarge&) {
    throw message_too_large(limit);
  } catch (const CorruptData&) {
    throw ProtocolViolation(Close::invalid_text, "a compressed message is corrupt");
  }
  return message.take_compact();
}

}  // namespace weft::ws
