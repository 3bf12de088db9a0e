#include "h1/parser.hpp"

#include <boost/beast/http/status.hpp>
#include <string>

#include <weft/http/response.hpp>

#include "h1/beast.hpp"
#include "message/limits.hpp"
#include "message/syntax.hpp"

namespace weft::http::h1 {
namespace {

class HeadParser final : public NullParser {
 public:
  HeadParser(std::string_view text, ParsedRequest& message) : text_(text), message_(message) {}

  /// The size of the head, or zero if `text` ends first or a bare line feed may be at fault.
  std::size_t parse() {
    BeastError code;
    const std::size_t size = feed(text_, code);
    if (code) [[unlikely]] {
      if (code == beast::error::need_more || has_bare_line_feed(text_)) return 0;
      if (code == beast::error::bad_version && has_other_version()) {
        throw Error(505, "this server speaks HTTP/1.0 and HTTP/1.1");
      }
      throw Error(400, code.message());
    }
    constexpr std::size_t after_target = std::string_view(" HTTP/1.1\r\n").size();
    message_.set_headers(Headers({target_.end() + after_target, text_.begin() + size - 2}));
    if (hosts_ > 1) throw Error(400, "there is more than one Host");
    if (hosts_ == 0 && !message_.is_http10()) throw Error(400, "Host is missing");
    message_.set_target(target_, host_);
    if (codings_ > 0) check_coding();
    message_.chunked = chunked();
    message_.length = content_length().value_or(0);
    message_.keep_alive = keep_alive();
    return size;
  }

 private:
  void on_request_impl(beast::verb /*verb*/, BeastText method, BeastText target, int version,
                       BeastError& /*code*/) override {
    message_.set_method(method);
    message_.set_version(version == 10 ? Version::http10 : Version::http11);
    target_ = target;
  }

  void on_field_impl(beast::field field, BeastText name, BeastText value, BeastError& /*code*/) override {
    if (is_folded(text_, name, value)) throw Error(400, "a header is folded over several lines");
    if (field == beast::field::host) {
      ++hosts_;
      host_ = value;
    } else if (field == beast::field::transfer_encoding) {
      ++codings_;
      coding_ = value;
    } else if (field == beast::field::content_encoding) {
      message_.note_content_encoding();
    } else if (field == beast::field::expect && !message_.is_http10()) {
      if (!equal_ignoring_case(value, "100-continue")) throw unknown_expectation();
      message_.expects_continue = true;
    }
  }

  /// A proxy in front may frame a doubtful request in another way, so none is accepted.
  void check_coding() const {
    if (message_.is_http10()) throw Error(400, "HTTP/1.0 has no Transfer-Encoding");
    if (!chunked()) throw Error(400, "Transfer-Encoding does not end with chunked");
    if (codings_ > 1 || !equal_ignoring_case(coding_, "chunked")) {
      throw Error(501, "chunked is the only transfer coding that this server knows");
    }
  }

  bool has_other_version() const noexcept {
    const std::string_view line = text_.substr(0, text_.find('\r'));
    const std::string_view version = line.substr(line.rfind(' ') + 1);
    const auto is_digit = [&](std::size_t i) { return version[i] >= '0' && version[i] <= '9'; };
    return version.size() == 8 && version.starts_with("HTTP/") && is_digit(5) && version[6] == '.' &&
           is_digit(7) && version != "HTTP/1.0" && version != "HTTP/1.1";
  }

  std::string_view text_;
  ParsedRequest& message_;
  std::string_view target_;
  std::string_view host_;
  std::string_view coding_;
  int hosts_ = 0;
  int codings_ = 0;
};

/// Parses a head that has bare line feeds, which Beast refuses, from a copy with CRLF. False if it is not
/// complete.
bool parse_with_line_feeds(std::string_view head, ParsedRequest& message) {
  std::string lines;
  for (const char c : head) {
    if (c == '\n' && !lines.ends_with('\r')) lines += '\r';
    lines += c;
  }
  const Bytes copy(std::move(lines));
  message.keep_head(copy);  // A refusal looks at the method too.
  if (HeadParser(copy, message).parse() == 0) return false;
  if (head.find('\r') != std::string_view::npos) {
    // A proxy that ends lines only at CRLF sees other headers, so nothing that follows them can be trusted.
    if (message.chunked || message.length > 0) {
      throw Error(400, "a request with a body must end all lines of its head alike, in CRLF or in LF");
    }
    message.mixes_line_ends = true;
  }
  return true;
}

}  // namespace

bool HeadReader::read(io::Buffer& input, std::size_t limit, ParsedRequest& message) {
  // Some clients end a body with an extra line break.
  while (input.view().starts_with('\n') || input.view().starts_with("\r\n")) {
    input.consume(input.view().find('\n') + 1);
  }
  if (input.empty() || input.view() == "\r") return false;
  limit = std::min<std::size_t>(limit, INT32_MAX);
  const std::string_view text = input.view().substr(0, limit);
  // A head mostly arrives whole. One that does not is parsed again only at its end, or at the limit.
  if (searched_ == 0 || find_head_end(text, searched_) || text.size() == limit) {
    if (const std::size_t size = HeadParser(text, message).parse(); size != 0) [[likely]] {
      message.keep_head(input.take(size));
      searched_ = 0;
      return true;
    }
    const bool whole = find_head_end(text, searched_);
    const std::string_view head = text.substr(0, searched_ + 1);
    if (has_bare_line_feed(text) && parse_with_line_feeds(head, message)) {
      input.consume(head.size());
      searched_ = 0;
      return true;
    }
    if (whole) throw Error(400, "bad request line");
  }
  if (text.size() < limit) return false;
  if (text.find('\n') == std::string_view::npos) throw Error(414, "the request line is" + longer_than(limit));
  throw head_too_large(limit);
}

std::string_view reason_phrase(int status) {
  const beast::status known = beast::int_to_status(static_cast<unsigned>(status));
  return known == beast::status::unknown ? "" : std::string_view(beast::obsolete_reason(known));
}

}  // namespace weft::http::h1
