#include "lines.hpp"

#include <weft/io/detail/utf8.hpp>

namespace weft::entities::detail {

std::string title_of(std::string_view kind, std::string_view key) {
  return std::string(kind) + " " + std::string(json::write(io::replace_invalid_utf8(key)).view());
}

void check_name(std::string_view text, const char* what) {
  if (text.empty() || text.size() > store::longest_key)
    throw std::invalid_argument(std::string(what) + " must have 1 to 255 bytes, not " +
                                std::to_string(text.size()));
  if (!io::is_utf8(text)) throw std::invalid_argument(std::string(what) + " must be UTF-8");
}

void throw_unknown_version(const Payload& payload, int known) {
  throw UnknownPayload(std::string(payload.type) + " has version " + std::to_string(payload.version) +
                       ", and this program knows only up to " + std::to_string(known));
}

void throw_unknown_type(const Payload& payload) {
  throw UnknownPayload("this program does not know the type " + std::string(payload.type) + " here");
}

}  // namespace weft::entities::detail
