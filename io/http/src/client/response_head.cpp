#include "client/response_head.hpp"

#include "h1/beast.hpp"
#include "message/field_value.hpp"
#include "message/limits.hpp"

namespace weft::http::client {
namespace {

using h1::BeastError;
using h1::BeastText;
namespace beast = h1::beast;

class ResponseHeadParser final : public h1::BasicNullParser<false> {
 public:
  ResponseHeadParser(std::string_view text, bool answers_head, Http1ResponseHead& head)
      : text_(text), head_(head) {
    skip(answers_head);
  }

  /// The size of the head, or zero if it is unfinished or not strictly well formed.
  std::size_t parse(BeastError& code) {
    head_ = {};
    const std::size_t size = feed(text_, code);
    if (code || folded_) return 0;
    if (head_.status < 100) throw BadResponse("the response has a bad status");
    if (unknown_coding_) throw BadResponse("the response has an unknown Transfer-Encoding");
    const std::size_t start = text_.find('\n') + 1;
    head_.lines = text_.substr(start, size - start - 2);
    head_.chunked = chunked();
    if (const auto length = content_length()) head_.length = *length;
    head_.keep_alive = keep_alive();
    return size;
  }

 private:
  void on_response_impl(int status, BeastText /*reason*/, int /*version*/, BeastError& /*code*/) override {
    head_.status = status;
  }

  void on_field_impl(beast::field field, BeastText name, BeastText value, BeastError& /*code*/) override {
    folded_ = folded_ || h1::is_folded(text_, name, value);
    if (field == beast::field::content_encoding) head_.is_encoded = true;
    if (field == beast::field::transfer_encoding && !among(value, {"chunked", "identity"}))
      unknown_coding_ = true;
  }

  std::string_view text_;
  Http1ResponseHead& head_;
  bool folded_ = false;
  bool unknown_coding_ = false;
};

std::string without(std::string_view lines, std::initializer_list<std::string_view> names) {
  std::string kept;
  for (const Header field : Headers(lines)) {
    if (!among(field.name, names)) kept.append(field.name).append(": ").append(field.value).append("\r\n");
  }
  return kept;
}

/// Repairs what browsers accept in a head and Beast does not: bare line feeds, no reason, folded lines,
/// control characters, lines that are no field, and a length beside chunks.
std::string repair(std::string_view head) {
  const auto next_line = [&] {
    std::string line(cut(head, '\n'));
    if (line.ends_with('\r')) line.pop_back();
    std::ranges::replace_if(line, [](char c) { return !is_field_value({&c, 1}); }, ' ');
    return line;
  };
  const std::string status_line = next_line() + " \r\n";
  std::string lines;
  while (!head.empty()) {
    const std::string line = next_line();
    const std::size_t colon = line.find(':');
    if (line.starts_with(' ') || line.starts_with('\t')) {
      if (!lines.empty()) lines.insert(lines.size() - 2, ' ' + std::string(trim(line)));
    } else if (colon != std::string::npos && is_token(line.substr(0, colon))) {
      lines.append(line).append("\r\n");
    }
  }
  if (Headers(lines).find("Transfer-Encoding")) lines = without(lines, {"Content-Length"});
  return status_line + lines + "\r\n";
}

}  // namespace

BadResponse BadResponse::too_large(std::size_t limit) {
  return BadResponse("the headers are" + longer_than(limit), Cause::too_large);
}

void ResponseHead::forget_encoding() { lines = without(lines, {"Content-Encoding", "Content-Length"}); }

bool ResponseHeadReader::read(io::Buffer& input, std::size_t limit, Http1ResponseHead& head,
                              Forwarding* forwarding) {
  while (!input.empty()) {
    const std::size_t room = std::min<std::size_t>(limit, INT32_MAX) - skipped_;
    const std::size_t size = parse(input.view().substr(0, room), head);
    if (size == 0) {
      if (input.size() >= room) throw BadResponse::too_large(limit);
      return false;
    }
    input.consume(size);
    searched_ = 0;
    if (head.status >= 200 || head.status == 101) return true;
    skipped_ += size;
    if (forwarding != nullptr) forwarding->on_interim(head.status, Headers(head.lines));
  }
  return false;
}

/// The size of the head, or zero if `text` ends first.
std::size_t ResponseHeadReader::parse(std::string_view text, Http1ResponseHead& head) {
  BeastError code;
  // A head mostly arrives whole. One that does not is parsed again only at its end.
  if (searched_ == 0 && !text.empty()) {
    if (const std::size_t size = ResponseHeadParser(text, answers_head_, head).parse(code)) [[likely]]
      return size;
  }
  if (!std::string_view("HTTP/1.").starts_with(text.substr(0, 7)))
    throw BadResponse("the response is not HTTP/1.1");
  if (!h1::find_head_end(text, searched_)) return 0;
  text = text.substr(0, searched_ + 1);
  if (ResponseHeadParser(text, answers_head_, head).parse(code) != 0) return text.size();
  if (ResponseHeadParser(repair(text), answers_head_, head).parse(code) == 0)
    throw BadResponse("the response is malformed: " + code.message());
  head.keep_alive = false;  // The server may see the end of this response elsewhere.
  return text.size();
}

}  // namespace weft::http::client
