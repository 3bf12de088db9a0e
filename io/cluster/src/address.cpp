#include "address.hpp"

#include <charconv>

namespace weft::cluster::detail {
namespace {

/// A `%` that starts no escape stands for itself.
std::string unescaped(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const auto byte = static_cast<unsigned char>(text[0]);
    unsigned char code = 0;
    const bool escape = byte == '%' && text.size() >= 3 &&
                        std::from_chars(text.begin() + 1, text.begin() + 3, code, 16).ptr == text.begin() + 3;
    plain += static_cast<char>(escape ? code : byte);
    text.remove_prefix(escape ? 3 : 1);
  }
  return plain;
}

}  // namespace

BrokerAddress::BrokerAddress(std::string_view text) {
  constexpr std::size_t none = std::string_view::npos;
  if (const std::size_t end = text.find("://"); end != none) scheme = text.substr(0, end + 3);
  text.remove_prefix(scheme.size());
  const std::size_t at = text.rfind('@');
  host = text.substr(at + 1);
  if (at == none) return;
  text = text.substr(0, at);
  if (const std::size_t colon = text.find(':'); colon != none && colon + 1 < text.size()) {
    user = unescaped(text.substr(0, colon));
    password = unescaped(text.substr(colon + 1));
  } else {
    token = unescaped(text.substr(0, colon));
  }
}

}  // namespace weft::cluster::detail
