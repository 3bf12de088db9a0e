#include "http/h1/writer.hpp"

#include <array>
#include <charconv>
#include <cstdio>
#include <cstring>
#include <ctime>

namespace weft::http::h1 {
namespace {

/// The header for the present second, with its line break. `strftime` would follow the locale.
std::string_view date_line() noexcept {
  constexpr std::size_t size = std::string_view("Date: Sun, 06 Nov 1994 08:49:37 GMT\r\n").size();
  thread_local struct {
    std::time_t second = 0;
    std::array<char, 96> text{};
  } cache;
  if (const std::time_t second = std::time(nullptr); std::exchange(cache.second, second) != second) {
    std::tm parts{};
    gmtime_r(&second, &parts);
    std::snprintf(cache.text.data(), cache.text.size(), "Date: %.3s, %02d %.3s %04d %02d:%02d:%02d GMT\r\n",
                  &"SunMonTueWedThuFriSat"[3 * parts.tm_wday], parts.tm_mday,
                  &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * parts.tm_mon], 1900 + parts.tm_year,
                  parts.tm_hour, parts.tm_min, parts.tm_sec);
  }
  return {cache.text.data(), size};
}

/// Writes into room that has been reserved.
struct Cursor {
  [[gnu::always_inline]] Cursor& operator<<(std::string_view text) noexcept {
    std::memcpy(next, text.data(), text.size());
    next += text.size();
    return *this;
  }
  Cursor& operator<<(std::size_t number) noexcept {
    next = std::to_chars(next, next + 20, number).ptr;
    return *this;
  }

  char* next;
};

/// More than the status line and all the headers that are added here.
constexpr std::size_t own_size = 256;

}  // namespace

bool write_response(io::Outbox& output, const Message& request, const Response& response) {
  const int status = response.status();
  const std::string_view headers = response.headers().text();
  const bool says_close = !headers.empty() && response.header("Connection");
  const bool keep_alive = request.keep_alive && !says_close;
  const bool has_length = status != 204 && status != 304;
  const bool has_body = has_length && status != 205;

  // A short body goes into the same piece as its head.
  const std::size_t body_room =
      response.body().size() <= io::Outbox::usual_block ? response.body().size() : 0;
  char* const start = output.reserve(own_size + headers.size() + body_room);
  Cursor out{start};
  if (status == 200) [[likely]] {
    out << "HTTP/1.1 200 OK\r\n";
  } else {
    out << "HTTP/1.1 " << static_cast<std::size_t>(status) << " " << reason_phrase(status) << "\r\n";
  }
  if (headers.empty() || !response.header("Date")) out << date_line();
  if (has_body && !response.implied_type().empty())
    out << "Content-Type: " << response.implied_type() << "\r\n";
  if (has_length) out << "Content-Length: " << (has_body ? response.body().size() : 0) << "\r\n";
  if (!keep_alive && !says_close) out << "Connection: close\r\n";
  if (keep_alive && request.is_http10) out << "Connection: keep-alive\r\n";
  if (!headers.empty()) out << headers;
  out << "\r\n";
  output.commit(out.next - start);
  if (has_body && request.method() != "HEAD") output.share(response.body());
  return keep_alive;
}

}  // namespace weft::http::h1
