// libidn2 makes punycode, and the C library reads addresses. A parser for RFC 3986 would refuse characters
// that browsers send, and that of Boost 1.81 also refuses a name that begins like an address, as
// "1.2.3.4.example" does.
#include <weft/http/url.hpp>

#include <arpa/inet.h>
#include <idn2.h>

#include <algorithm>
#include <array>
#include <memory>
#include <stdexcept>
#include <utility>

#include "message/field_value.hpp"
#include "message/syntax.hpp"

namespace weft::http {
namespace {

/// What a browser does to a link before it looks at the parts. The result is a part of `link`, or of `room`.
std::string_view tidy(std::string_view link, std::string& room) {
  static constexpr Alphabet kept("!$%&'()*+,-./:;=?@[\\]^_`{|}~");
  const auto blank = [](char c) { return static_cast<unsigned char>(c) <= ' '; };
  while (!link.empty() && blank(link.front())) link.remove_prefix(1);
  while (!link.empty() && blank(link.back())) link.remove_suffix(1);
  link = link.substr(0, link.find('#'));
  if (kept.contains_all(link) && link.find('\\') == std::string_view::npos) return link;
  std::string text;
  bool in_query = false;
  for (const char c : link) {
    in_query = in_query || c == '?';
    if (c != '\t' && c != '\n' && c != '\r') text += c == '\\' && !in_query ? '/' : c;
  }
  return room = percent_encode(text, kept);
}

/// Empty if the link has none.
std::string_view scheme_of(std::string_view link) {
  static constexpr Alphabet letters("+-.");
  const std::string_view scheme = link.substr(0, link.find(':'));
  const bool is_one = scheme.size() < link.size() && letters.contains_all(scheme) && link[0] >= 'A';
  return is_one ? scheme : "";
}

/// Some servers resolve "%2e%2e" as they do "..", and others take it for a name.
bool has_escaped_dots(std::string_view link) {
  std::string_view rest = link.substr(0, link.find('?'));
  if (rest.find('%') == std::string_view::npos) return false;
  while (!rest.empty()) {
    if (among(cut(rest, '/'), {"%2e", "%2e.", ".%2e", "%2e%2e"})) return true;
  }
  return false;
}

[[noreturn]] void refuse(std::string text, std::string_view why) {
  // Where the parts of a bad URL lie is a guess, so all that could be a password is left out.
  if (const std::size_t at = text.rfind('@'); at != std::string::npos) {
    const std::size_t after_scheme = scheme_of(text).size();
    const std::size_t first = text.compare(after_scheme, 3, "://") == 0 ? after_scheme + 3 : 0;
    text.replace(first, at - first, "...");
  }
  throw std::invalid_argument("bad URL \"" + text.substr(0, 200) + "\": " + std::string(why));
}

/// Appends the path, which is empty or starts with "/", without its "." and ".." segments.
void append_path(std::string& text, std::string_view path) {
  const std::size_t root = text.size();
  if (path.find("/.") == std::string_view::npos) text += std::exchange(path, "");
  while (!path.empty()) {
    const std::string_view segment = path.substr(0, path.find('/', 1));
    path.remove_prefix(segment.size());
    if (segment == "/.." && text.size() > root) text.resize(text.rfind('/'));
    if (segment != "/." && segment != "/..") {
      text += segment;
    } else if (path.empty()) {
      text += '/';
    }
  }
  if (text.size() == root) text += '/';
}

template <class Native>
std::string address_text(int family, const Native& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(family, &address, text.data(), text.size());
}

/// In lower case, in punycode if it is not ASCII, and in the usual form if it is an address. Empty if it has
/// no such form.
std::string host_of(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) {
    in6_addr address{};
    if (inet_pton(AF_INET6, std::string(text.substr(1, text.size() - 2)).c_str(), &address) != 1) return "";
    return '[' + address_text(AF_INET6, address) + ']';
  }
  std::string host = text.find('%') == std::string_view::npos ? std::string(text) : percent_decode(text, '+');
  if (std::ranges::any_of(host, [](unsigned char c) { return c >= 0x80; })) {
    char* ascii = nullptr;
    if (host.find('\0') != std::string::npos ||
        idn2_to_ascii_8z(host.c_str(), &ascii, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL) != IDN2_OK)
      return "";
    host = std::unique_ptr<char, decltype(&idn2_free)>(ascii, &idn2_free).get();
  }
  // An escaped or full-width "/" or "@" would make the name another host's.
  static constexpr Alphabet in_name("-._~");
  if (!in_name.contains_all(host)) return "";
  // A resolver takes "0x7f.1" for an address too, so a check of the host must see that address.
  if (in_addr address{}; !host.empty() && host[0] <= '9' && inet_pton(AF_INET, host.c_str(), &address) != 1 &&
                         inet_aton(host.c_str(), &address) != 0)
    return address_text(AF_INET, address);
  for (char& c : host) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c + 'a' - 'A') : c;
  return host;
}

}  // namespace

Url::Url(std::string_view text) {
  std::string room;
  const std::string_view link = tidy(text, room);
  // A password with a "#" in it has lost its "@" by now.
  const auto shown = [&] {
    return std::string(link) + (text.find('@', text.find('#')) != std::string_view::npos ? "@" : "");
  };
  const bool https = starts_ignoring_case(link, "https:/");
  if (!https && !starts_ignoring_case(link, "http:/"))
    refuse(shown(), "it must start with http:// or https://");
  if (has_escaped_dots(link)) refuse(shown(), "a segment of the path is an escaped . or ..");

  std::string_view query = link.substr(https ? 6 : 5);
  std::string_view path = cut(query, '?');
  while (path.starts_with('/')) path.remove_prefix(1);
  std::string_view place = path.substr(0, path.find('/'));
  path.remove_prefix(place.size());
  if (const std::size_t at = place.rfind('@'); at != std::string_view::npos) {
    credentials_ = place.substr(0, at);
    if (credentials_.find(':') == std::string::npos) credentials_ += ':';
    if (credentials_ == ":") credentials_.clear();
    place.remove_prefix(at + 1);
  }

  const auto [name, digits] = split_authority(place);
  const std::string host = host_of(name);
  if (host.empty()) refuse(shown(), "the host is not a valid name");
  const std::uint16_t usual_port = https ? 443 : 80;
  std::uint16_t port = usual_port;
  if (!digits.empty() && std::from_chars(digits.begin(), digits.end(), port).ec != std::errc())
    refuse(shown(), "the port is larger than 65535");

  text_.reserve(link.size() + 1);
  text_.append(https ? "https://" : "http://").append(host);
  if (port != usual_port) text_.append(":").append(Digits(port).text());
  path_at_ = text_.size();
  append_path(text_, path);
  if (!query.empty()) text_.append("?").append(query);
}

Url Url::resolve(std::string_view link) const {
  std::string room;
  const std::string_view rest = tidy(link, room);
  if (rest.empty()) return *this;
  if (!scheme_of(rest).empty()) return rest;
  if (rest.starts_with("//")) return (secure() ? "https:" : "http:") + std::string(rest);
  std::string_view kept = path();
  if (rest[0] != '?') kept = kept.substr(0, rest[0] == '/' ? 0 : kept.rfind('/') + 1);
  Url url = std::string(origin()).append(kept).append(rest);
  url.credentials_ = credentials_;
  return url;
}

std::string escape(std::string_view text) {
  static constexpr Alphabet unreserved("-._~");
  static constexpr Alphabet none("");
  // As a part of a path, these two would lead elsewhere. Escaped, `Url` refuses them there.
  return percent_encode(text, text == "." || text == ".." ? none : unreserved);
}

Url Url::with_query(std::string_view name, std::string_view value) const {
  Url url = *this;
  url.text_ += (query().empty() ? '?' : '&') + escape(name) + '=' + escape(value);
  return url;
}

std::string_view Url::path() const noexcept {
  const std::string_view target = std::string_view(text_).substr(path_at_);
  return target.substr(0, target.find('?'));
}

std::string_view Url::query() const noexcept {
  return std::string_view(text_).substr(std::min(path_at_ + path().size() + 1, text_.size()));
}

}  // namespace weft::http
