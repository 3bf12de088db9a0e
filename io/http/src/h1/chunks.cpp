#include <weft/http/response.hpp>

#include "h1/beast.hpp"
#include "h1/parser.hpp"
#include "message/limits.hpp"
#include "message/syntax.hpp"

namespace weft::http::h1 {

class ChunkReader::ChunkParser final : public NullParser {
 public:
  ChunkParser(std::size_t body_limit, std::size_t framing_limit, LargePieceSink sink)
      : body_limit_(body_limit), framing_limit_(framing_limit), sink_(std::move(sink)) {
    BeastError code;
    feed("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n", code);
  }

  bool read(io::Buffer& input) {
    input_ = &input;
    while (!is_done()) {
      // Beast asserts that an empty body which it has begun has the five bytes of the shortest one.
      if (input.empty() || (framing_ == 0 && input.size() < 5 && input.view().starts_with('0'))) {
        check_unfinished(input.view());
        return false;
      }
      const std::size_t before = size_;
      BeastError code;
      const std::size_t used = feed(input.view(), code);
      if (code && code != beast::error::need_more) {
        // Later versions of Beast have a limit of their own on a chunk's first line.
        if (code == beast::error::bad_chunk_extension)
          check_framing(input.view().substr(0, input.view().find('\n', 2)).size());
        throw Error(400, code.message());
      }
      // Later versions of Beast also consume a part of an unfinished line.
      const std::size_t framing = used - (size_ - before);
      check_framing(framing);
      framing_ += framing;
      input.consume(used);
      if (code) {
        check_unfinished(input.view());
        return false;
      }
    }
    return true;
  }

  io::Buffer body;
  io::Buffer trailers;

 private:
  /// Chunks of one byte need five of framing each. Much more than that would evade the body's limit.
  void check_framing(std::size_t more) const {
    constexpr std::size_t for_each_byte = 8;
    if (more > framing_limit_ || (framing_ + more) / for_each_byte > framing_limit_ + size_) {
      throw Error(431, "the chunk extensions or trailers are" + longer_than(framing_limit_));
    }
  }

  /// Refuses framing that no further bytes could make right.
  void check_unfinished(std::string_view framing) const {
    check_framing(framing.size());
    if (has_bare_line_feed(framing)) throw Error(400, "a line of the chunked body does not end in CRLF");
  }

  void on_field_impl(beast::field /*field*/, BeastText name, BeastText value, BeastError& /*code*/) override {
    if (!is_header_done()) return;
    check_framing(trailers.size() + name.size() + value.size());
    for (const std::string_view part : {std::string_view(name), {": "}, std::string_view(value), {"\r\n"}})
      trailers.append(part);
  }

  void on_chunk_header_impl(std::uint64_t size, BeastText extensions, BeastError& /*code*/) override {
    if (!is_field_value(extensions)) throw Error(400, "bad chunk extension");
    if (size > body_limit_ - size_) throw body_too_large(body_limit_);
  }

  std::size_t on_chunk_body_impl(std::uint64_t /*upgraded*/, BeastText data, BeastError& /*code*/) override {
    constexpr std::size_t large = std::size_t{8} << 10;
    if (sink_ && data.size() >= large) {
      sink_(input_->peek(input_->size()).slice(data.data() - input_->view().data(), data.size()));
    } else {
      body.append(data);
    }
    size_ += data.size();
    return data.size();
  }

  const std::size_t body_limit_;
  const std::size_t framing_limit_;
  const LargePieceSink sink_;
  const io::Buffer* input_ = nullptr;  ///< Valid during `read`.
  std::size_t framing_ = 0;
  std::size_t size_ = 0;  ///< Of the body so far, taken or not.
};

ChunkReader::ChunkReader(std::size_t body_limit, std::size_t framing_limit, LargePieceSink sink)
    : parser_(std::make_unique<ChunkParser>(body_limit, framing_limit, std::move(sink))) {}

ChunkReader::~ChunkReader() = default;

bool ChunkReader::read(io::Buffer& input) {
  // Beast cannot go on after a failure.
  if (std::exchange(failed_, true)) throw Error(400, "the chunked body is malformed");
  const bool complete = parser_->read(input);
  failed_ = false;
  return complete;
}

std::size_t ChunkReader::buffered() const noexcept { return parser_->body.size(); }

Bytes ChunkReader::take_trailers() { return parser_->trailers.take(parser_->trailers.size()); }

Bytes ChunkReader::take_body() { return parser_->body.take(parser_->body.size()); }

}  // namespace weft::http::h1
