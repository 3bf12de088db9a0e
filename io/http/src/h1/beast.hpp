// What the readers of heads and of chunks need of Boost.Beast. It is heavy, so nothing else includes it.
#pragma once

#include <algorithm>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/version.hpp>
#include <functional>
#include <limits>
#include <string_view>

namespace weft::http::h1 {

namespace beast = boost::beast::http;
using BeastError = boost::beast::error_code;
using BeastText = boost::beast::string_view;

inline bool has_bare_line_feed(std::string_view text) noexcept {
  for (std::size_t at = 0; (at = text.find('\n', at)) != std::string_view::npos; ++at) {
    if (at == 0 || text[at - 1] != '\r') return true;
  }
  return false;
}

/// Whether `text` has an empty line. The search starts at `searched`, and leaves that at the line's line
/// feed, or else at the end of `text`.
inline bool find_head_end(std::string_view text, std::uint32_t& searched) noexcept {
  for (; searched < text.size(); ++searched) {
    if (text[searched] != '\n') continue;
    const std::string_view before = text.substr(0, searched);
    if (before.ends_with('\n') || before.ends_with("\n\r")) return true;
  }
  return false;
}

/// Whether a field that Beast has found in `head` is folded over several lines. Beast joins the lines of such
/// a value elsewhere, unless the first is empty.
inline bool is_folded(std::string_view head, std::string_view name, std::string_view value) noexcept {
  if (std::less<>()(value.data(), name.end()) || std::less<>()(head.end(), value.data())) return true;
  return std::any_of(name.end(), value.begin(), [](char c) { return c == '\n'; });
}

/// Beast's parser without its limits, ignoring every event.
template <bool IsRequest>
class BasicNullParser : public beast::basic_parser<IsRequest> {
 public:
  BasicNullParser() {
    this->header_limit(std::numeric_limits<std::uint32_t>::max());
    this->body_limit(boost::none);
  }

  std::size_t feed(std::string_view text, BeastError& code) {
    return this->put(boost::asio::const_buffer(text.data(), text.size()), code);
  }

 private:
  void on_request_impl(beast::verb, BeastText, BeastText, int, BeastError&) override {}
  void on_response_impl(int, BeastText, int, BeastError&) override {}
  void on_field_impl(beast::field, BeastText, BeastText, BeastError&) override {}
#if BOOST_VERSION >= 109000
  void on_trailer_field_impl(beast::field field, BeastText name, BeastText value, BeastError& code) override {
    on_field_impl(field, name, value, code);
  }
#endif
  void on_header_impl(BeastError&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, BeastError&) override {}
  std::size_t on_body_impl(BeastText, BeastError&) override { return 0; }
  void on_chunk_header_impl(std::uint64_t, BeastText, BeastError&) override {}
  std::size_t on_chunk_body_impl(std::uint64_t, BeastText, BeastError&) override { return 0; }
  void on_finish_impl(BeastError&) override {}
};

using NullParser = BasicNullParser<true>;

}  // namespace weft::http::h1
