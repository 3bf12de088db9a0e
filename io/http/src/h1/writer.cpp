#include "h1/writer.hpp"

#include <charconv>
#include <cstring>

#include "inspect/metrics.hpp"
#include "message/status.hpp"

namespace weft::http::h1 {
namespace {

/// Writes into room that has been reserved.
struct UncheckedWriter {
  [[gnu::always_inline]] UncheckedWriter& operator<<(std::string_view text) noexcept {
    std::memcpy(next, text.data(), text.size());
    next += text.size();
    return *this;
  }
  UncheckedWriter& operator<<(std::size_t number) noexcept {
    next = std::to_chars(next, next + 20, number).ptr;
    return *this;
  }

  char* next;
};

/// More than the status line and all the headers that are added here.
constexpr std::size_t added_head_size = 256;

}  // namespace

Framing framing_of(const ParsedRequest& request, const Response& response) noexcept {
  if (!response.is_streamed() || response.length() || !has_body(response.status())) return Framing::length;
  return request.is_http10() ? Framing::close : Framing::chunks;
}

bool write_response(io::OutputQueue& output, const ParsedRequest& request, const Response& response) {
  const int status = response.status();
  count_response(status);
  const std::string_view headers = response.headers().text();
  const Framing framing = framing_of(request, response);
  const bool says_close = !headers.empty() && response.header("Connection");
  const bool keep_alive = request.keep_alive && !says_close && framing != Framing::close;

  // A short body goes into the same piece as its head.
  const std::size_t body_room =
      response.body().size() <= io::OutputQueue::usual_block ? response.body().size() : 0;
  char* const start = output.reserve(added_head_size + headers.size() + body_room);
  UncheckedWriter out{start};
  if (status == 200) [[likely]] {
    out << "HTTP/1.1 200 OK\r\n";
  } else {
    out << "HTTP/1.1 " << static_cast<std::size_t>(status) << " " << reason_phrase(status) << "\r\n";
  }
  if (headers.empty() || !response.header("Date")) {
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): a constant size makes a quicker copy
    out << "Date: " << std::string_view(current_date().data(), date_size) << "\r\n";
  }
  if (has_body(status) && !response.implied_type().empty())
    out << "Content-Type: " << response.implied_type() << "\r\n";
  if (framing == Framing::chunks) {
    out << "Transfer-Encoding: chunked\r\n";
  } else if (const auto length = stated_length(response)) {
    out << "Content-Length: " << *length << "\r\n";
  }
  if (status == 101) [[unlikely]] {
    out << "Connection: Upgrade\r\n";
  } else if (!keep_alive) {
    if (!says_close) out << "Connection: close\r\n";
  } else if (request.is_http10()) {
    out << "Connection: keep-alive\r\n";
  }
  if (status == 426 && response.header("Upgrade")) out << "Connection: Upgrade\r\n";
  if (!headers.empty()) out << headers;
  out << "\r\n";
  output.commit(out.next - start);
  if (sends_body(request.method(), response)) output.share(response.body());
  return keep_alive;
}

void write_chunk(io::OutputQueue& output, const Bytes& piece) {
  constexpr std::size_t digits = 16;
  char* const start = output.reserve(digits + 2);
  UncheckedWriter out{std::to_chars(start, start + digits, piece.size(), 16).ptr};
  out << "\r\n";
  output.commit(out.next - start);
  output.share(piece);
  output.copy("\r\n");
}

}  // namespace weft::http::h1
