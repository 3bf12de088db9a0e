#include "compression.hpp"

#include <algorithm>
#include <cstddef>
#include <string_view>

#include <weft/io/gzip.hpp>

#include "message_reader.hpp"

namespace weft::grpc {

bool accepts_gzip(http::Headers headers) noexcept {
  for (const http::Header header : headers) {
    if (header.name != "grpc-accept-encoding") continue;
    for (std::string_view rest = header.value; !rest.empty();) {
      const std::string_view name = rest.substr(0, rest.find_first_of(", "));
      if (name == "gzip") return true;
      rest.remove_prefix(std::min(name.size() + 1, rest.size()));
    }
  }
  return false;
}

Bytes compressed(const Bytes& message) {
  constexpr std::size_t least = 1024;
  const std::string_view plain = message.view().substr(prefix_size);
  if (plain.size() < least) return message;
  const Bytes packed = gzip(plain);
  if (packed.size() >= plain.size()) return message;
  io::Buffer buffer;
  begin_message(buffer, packed.size(), true);
  buffer.append(packed);
  return buffer.take(buffer.size());
}

}  // namespace weft::grpc
