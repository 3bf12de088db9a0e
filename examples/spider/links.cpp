// Just enough of HTML's tokenizer to find links where a browser finds them, in one pass.
#include <bit>
#include <cctype>
#include <charconv>
#include <map>
#include <optional>
#include <stdexcept>

#include "spider.hpp"

namespace spider {
namespace {

constexpr std::string_view blanks = " \t\n\f\r";

using Attributes = std::map<std::string, std::string_view>;

/// Removes the start of `text`, up to `end`, and returns it.
std::string_view take(std::string_view& text, std::size_t end) {
  const std::string_view taken = text.substr(0, end);
  text.remove_prefix(taken.size());
  return taken;
}

/// Reads from a tag's name to its end. Of two attributes with one name, the first counts.
Attributes take_attributes(std::string_view& html) {
  Attributes attributes;
  while (take(html, html.find_first_not_of(" \t\n\f\r/")), !html.empty() && html[0] != '>') {
    std::string name = lower_case(take(html, html.find_first_of(" \t\n\f\r/>=", 1)));
    take(html, html.find_first_not_of(blanks));
    std::string_view value;
    if (html.starts_with('=')) {
      take(html, html.find_first_not_of(blanks, 1));
      if (html.starts_with('"') || html.starts_with('\'')) {
        value = take(html, html.find(html[0], 1)).substr(1);
        take(html, 1);
      } else {
        value = take(html, html.find_first_of(" \t\n\f\r>"));
      }
    }
    attributes.emplace(std::move(name), value);
  }
  return attributes;
}

void skip_to_end_tag(std::string_view& html, const std::string& name) {
  while (take(html, html.find("</")), !html.empty()) {
    take(html, 2);
    if (lower_case(html.substr(0, name.size())) == name) return;
  }
}

void append_utf8(std::string& text, char32_t code) {
  const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>((more == 0 ? 0 : 0xff80 >> more) | code >> 6 * more);
  for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
}

/// Replaces the character references that occur in links. Any other "&" is part of the link.
std::string unescape(std::string_view text) {
  static const std::map<std::string_view, char32_t> named = {{"amp", '&'},  {"lt", '<'},    {"gt", '>'},
                                                             {"quot", '"'}, {"apos", '\''}, {"nbsp", 0xa0}};
  std::string plain;
  while (plain += take(text, text.find('&')), !text.empty()) {
    const std::string_view near = text.substr(1, 10);
    const std::string_view name = near.substr(0, near.find(';'));
    std::uint32_t code = named.contains(name) ? named.at(name) : 0;
    if (name.starts_with('#')) {
      const bool hex = name.starts_with("#x") || name.starts_with("#X");
      if (std::from_chars(name.data() + (hex ? 2 : 1), name.end(), code, hex ? 16 : 10).ptr != name.end())
        code = 0;
    }
    const bool known = code != 0 && code <= 0x10ffff && name != near;
    append_utf8(plain, known ? code : '&');
    take(text, known ? name.size() + 2 : 1);
  }
  return plain;
}

/// The target in `<meta http-equiv="refresh" content="0; url=target">`.
std::string_view refresh_target(std::string_view content) {
  take(content, content.find_first_not_of("0123456789.;, \t"));
  if (lower_case(content.substr(0, 3)) == "url") take(content, content.find_first_not_of("= \t", 3));
  if (content.starts_with('\'') || content.starts_with('"'))
    return content.substr(1, content.find(content[0], 1) - 1);
  return content;
}

bool looks_like_utf8(std::string_view text) {
  int owed = 0;
  for (const unsigned char byte : text) {
    const int ones = std::countl_one(byte);
    if ((ones == 1) != (owed > 0) || ones > 4) return false;
    owed = ones > 1 ? ones - 1 : owed - ones;
  }
  return owed == 0;
}

/// Older pages are in Latin-1. Browsers ask for a path in UTF-8 all the same, and leave the query as it is.
std::string from_latin1(std::string_view link) {
  std::string text;
  for (const unsigned char byte : take(link, link.find('?'))) append_utf8(text, byte);
  return text.append(link);
}

std::optional<Url> resolve(const Url& base, std::string_view link) {
  try {
    return base.resolve(looks_like_utf8(link) ? unescape(link) : unescape(from_latin1(link)));
  } catch (const std::invalid_argument&) {
    return std::nullopt;  // "mailto:", "javascript:" and what no browser could follow
  }
}

/// Some editors save pages as UTF-16, with a byte order mark.
std::string from_utf16(std::string_view html) {
  const std::size_t high = html[0] == '\xfe' ? 0 : 1;
  const auto byte = [&](std::size_t at) {
    return static_cast<char32_t>(static_cast<unsigned char>(html[at]));
  };
  const auto unit = [&](std::size_t at) { return byte(at + high) << 8 | byte(at + 1 - high); };
  std::string text;
  for (std::size_t at = 2; at + 1 < html.size(); at += 2) {
    char32_t code = unit(at);
    if (code >> 10 == 0x36 && at + 3 < html.size())
      code = 0x10000 + ((code & 0x3ff) << 10 | (unit(at += 2) & 0x3ff));
    append_utf8(text, code);
  }
  return text;
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::vector<Url> links_in(std::string_view html, const Url& page) {
  if (html.starts_with("\xff\xfe") || html.starts_with("\xfe\xff")) return links_in(from_utf16(html), page);
  std::optional<Url> base;
  std::vector<std::string_view> links;
  while (take(html, html.find('<')), !html.empty()) {
    take(html, 1);
    if (html.starts_with("!--")) take(html, html.find("-->", 1));
    if (html.empty() || std::isalpha(static_cast<unsigned char>(html[0])) == 0) continue;
    const std::string tag = lower_case(take(html, html.find_first_of(" \t\n\f\r/>")));
    Attributes attributes = take_attributes(html);
    if (tag == "a" || tag == "area") {
      if (attributes.contains("href")) links.push_back(attributes["href"]);
    } else if (tag == "frame" || tag == "iframe") {
      if (attributes.contains("src")) links.push_back(attributes["src"]);
    } else if (tag == "meta") {
      if (lower_case(attributes["http-equiv"]) == "refresh")
        links.push_back(refresh_target(attributes["content"]));
    } else if (tag == "base") {
      if (!base && attributes.contains("href")) base = resolve(page, attributes["href"]);
    } else if (tag == "script" || tag == "style" || tag == "textarea" || tag == "title") {
      skip_to_end_tag(html, tag);
    }
  }
  std::vector<Url> urls;
  for (const std::string_view link : links) {
    if (std::optional<Url> url = resolve(base ? *base : page, link)) urls.push_back(std::move(*url));
  }
  return urls;
}

}  // namespace spider
