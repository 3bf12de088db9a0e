// libcurl parses the URL, so that it and the checks of origins can never disagree on the host.
#include <weft/http/url.hpp>

#include <curl/curl.h>

#include <algorithm>
#include <clocale>
#include <memory>
#include <stdexcept>

#include "message/field_value.hpp"
#include "message/syntax.hpp"

namespace weft::http {
namespace {

/// What a browser does to a link before it looks at the parts.
std::string tidy(std::string_view link) {
  static constexpr Alphabet kept("!$%&'()*+,-./:;=?@[\\]^_`{|}~");
  const auto blank = [](char c) { return static_cast<unsigned char>(c) <= ' '; };
  while (!link.empty() && blank(link.front())) link.remove_prefix(1);
  while (!link.empty() && blank(link.back())) link.remove_suffix(1);
  link = link.substr(0, link.find('#'));
  if (kept.contains_all(link) && link.find('\\') == std::string_view::npos) return std::string(link);
  std::string text;
  bool in_query = false;
  for (const char c : link) {
    in_query = in_query || c == '?';
    if (c != '\t' && c != '\n' && c != '\r') text += c == '\\' && !in_query ? '/' : c;
  }
  return percent_encode(text, kept);
}

/// Empty if the link has none.
std::string_view scheme_of(std::string_view link) {
  static constexpr Alphabet letters("+-.");
  const std::string_view scheme = link.substr(0, link.find(':'));
  const bool is_one = scheme.size() < link.size() && letters.contains_all(scheme) && link[0] >= 'A';
  return is_one ? scheme : "";
}

/// Some servers and versions of libcurl resolve "%2e%2e" as they do "..", and others take it for a name.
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

std::string take_text(char* text) {
  const std::unique_ptr<char, decltype(&curl_free)> owner(text, &curl_free);
  return text != nullptr ? text : "";
}

std::string part(CURLU* url, CURLUPart which, unsigned flags = 0) {
  char* text = nullptr;
  curl_url_get(url, which, &text, flags);
  return take_text(text);
}

/// In lower case, and in punycode if it is not ASCII. Empty if it has no such form.
std::string host_of(CURLU* url) {
  std::string host = part(url, CURLUPART_HOST);
  if (std::ranges::any_of(host, [](unsigned char c) { return c >= 0x80; })) {
    // libcurl takes the name to be in the encoding of the locale, which is ASCII in most programs.
    static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    const locale_t before = uselocale(utf8);
    char* ascii = nullptr;
    curl_url_get(url, CURLUPART_HOST, &ascii, CURLU_PUNYCODE);
    uselocale(before);
    host = take_text(ascii);
    // A failure leaves the name as it was, and a full-width "/" or "@" would make it another host's.
    static constexpr Alphabet in_name("-._");
    if (!in_name.contains_all(host)) return "";
  }
  for (char& c : host) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c + 'a' - 'A') : c;
  return host;
}

}  // namespace

Url::Url(std::string_view text) {
  const std::string link = tidy(text);
  // A password with a "#" in it has lost its "@" by now.
  const auto shown = [&] {
    return link + (text.find('@', text.find('#')) != std::string_view::npos ? "@" : "");
  };
  const bool https = equal_ignoring_case(scheme_of(link), "https");
  if (!https && !equal_ignoring_case(scheme_of(link), "http"))
    refuse(shown(), "it must start with http:// or https://");
  if (has_escaped_dots(link)) refuse(shown(), "a segment of the path is an escaped . or ..");
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url(curl_url(), &curl_url_cleanup);
  if (const CURLUcode code = curl_url_set(url.get(), CURLUPART_URL, link.c_str(), 0); code != CURLUE_OK)
    refuse(shown(), curl_url_strerror(code));

  const std::string host = host_of(url.get());
  if (host.empty()) refuse(shown(), "the host is not a valid name");

  text_.reserve(link.size() + 1);
  text_ = https ? "https://" : "http://";
  text_ += host;
  if (const std::string port = part(url.get(), CURLUPART_PORT, CURLU_NO_DEFAULT_PORT); !port.empty())
    text_.append(":").append(port);
  path_at_ = text_.size();
  text_ += part(url.get(), CURLUPART_PATH);
  if (const std::string query = part(url.get(), CURLUPART_QUERY); !query.empty())
    text_.append("?").append(query);
  if (link.find('@') != std::string::npos) {
    credentials_ = part(url.get(), CURLUPART_USER) + ':' + part(url.get(), CURLUPART_PASSWORD);
    if (credentials_ == ":") credentials_.clear();
  }
}

// libcurl 7.88 can join URLs too, but takes "" and "#part" for the folder of the page.
Url Url::resolve(std::string_view link) const {
  const std::string rest = tidy(link);
  if (rest.empty()) return *this;
  if (!scheme_of(rest).empty()) return rest;
  if (rest.starts_with("//")) return (secure() ? "https:" : "http:") + rest;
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
