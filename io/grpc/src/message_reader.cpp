#include "message_reader.hpp"

#include <cstdint>
#include <string>

#include <weft/io/gzip.hpp>

namespace weft::grpc {
namespace {

Error cut_short() { return {Code::internal, "a message is cut short"}; }

}  // namespace

Error too_large(std::size_t limit) {
  return {Code::resource_exhausted, "a message is larger than " + std::to_string(limit) + " bytes"};
}

/// Of the message that begins with `start`, as far as that tells.
std::size_t MessageReader::size_with_prefix(std::string_view start) const {
  if (start.size() < prefix_size) return prefix_size;
  std::size_t size = 0;
  for (const char byte : start.substr(1, prefix_size - 1)) size = size << 8 | static_cast<std::uint8_t>(byte);
  if (size > limit_) throw too_large(limit_);
  return prefix_size + size;
}

Bytes MessageReader::unpack(const Bytes& prefixed) const {
  const char flag = prefixed.view().front();
  if (flag == 0) [[likely]]
    return prefixed.slice(prefix_size);
  if (flag != 1) throw Error(Code::internal, "a message has a malformed prefix");
  const std::string_view encoding = headers_.find("grpc-encoding").value_or("identity");
  if (encoding == "identity") throw Error(Code::internal, "a message is compressed, with no grpc-encoding");
  if (encoding != "gzip" && encoding != "deflate")
    throw Error(unknown_encoding_, "the grpc-encoding \"" + std::string(encoding) + "\" is not supported");
  try {
    return decompress(encoding == "gzip" ? Compression::gzip : Compression::zlib,
                      prefixed.view().substr(prefix_size), {.max_size = limit_});
  } catch (const OutputTooLarge&) {
    throw too_large(limit_);
  } catch (const CorruptData& error) {
    throw Error(Code::internal, std::string("a compressed message is corrupt: ") + error.what());
  }
}

Bytes MessageReader::only_message(const Bytes& body) const {
  if (body.empty()) throw Error(Code::internal, "one message was expected, and none came");
  const std::size_t size = size_with_prefix(body);
  if (body.size() < size) throw cut_short();
  if (body.size() > size) throw Error(Code::internal, "one message was expected, and more came");
  return unpack(body);
}

/// Takes bytes from the front of `piece`, and returns the message that they complete, if they do.
std::optional<Bytes> MessageReader::take_prefixed(Bytes& piece, http::MessageAccount* account) {
  const auto take = [&](std::size_t count) {
    return std::exchange(piece, piece.slice(count)).slice(0, count);
  };
  const std::size_t size = size_with_prefix(partial_.empty() ? piece.view() : partial_.view());
  if (partial_.empty() && size <= piece.size()) return take(size);
  const std::size_t missing = size - partial_.size();
  const std::size_t count = std::min(missing, piece.size());
  if (account != nullptr) account->hold(partial_.size() + count, size);
  // Announcing a length costs the peer nothing, so memory is set aside for it only once a 32nd has arrived.
  if (partial_.size() + count > size / 32) partial_.reserve(missing);
  partial_.append(take(count));
  if (partial_.size() < size_with_prefix(partial_.view())) return std::nullopt;
  return partial_.take(partial_.size());
}

bool MessageReader::run(const Flow<Bytes>& body, flow::detail::Sink<Bytes> sink,
                        http::MessageAccount* account) {
  return body.run([&](Bytes&& piece) {
    while (!piece.empty()) {
      const std::optional<Bytes> prefixed = take_prefixed(piece, account);
      if (!prefixed) continue;
      Bytes message = unpack(*prefixed);
      if (account != nullptr) account->hold(message.size(), message.size());
      if (!sink(std::move(message))) return false;
      if (account != nullptr) account->hold(0, 0);
    }
    return true;
  });
}

void MessageReader::finish() const {
  if (!partial_.empty()) throw cut_short();
}

}  // namespace weft::grpc
