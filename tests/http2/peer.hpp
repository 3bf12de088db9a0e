// A client of HTTP/2 that sends exactly the frames that it is told to.
#pragma once

#include <nghttp2/nghttp2.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weft/http.hpp>

#include "io/pair.hpp"

namespace weft::test {

using Fields = std::vector<std::pair<std::string, std::string>>;

/// What the server has sent on one stream, or on the connection for stream 0.
struct Received {
  std::vector<int> statuses;
  std::map<std::string, std::string> fields;
  std::string body;
  bool ended = false;
  std::optional<std::uint32_t> reset;
  std::size_t granted = 0;  ///< By window updates.

  int status() const { return statuses.empty() ? 0 : statuses.back(); }
};

std::string frame(std::uint8_t type, std::uint8_t flags, int stream, std::string_view payload = "");
std::string big_endian(std::uint32_t number);

/// The preface, and settings that give each stream this window.
std::string preface(std::uint32_t window = 1 << 30);

class Peer {
 public:
  explicit Peer(const http::Server& server, const std::string& first = preface());
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer();

  /// The frames of a request's head, on the stream `last` after this call.
  std::string head(const std::string& method, const std::string& path, const Fields& more = {},
                   bool ends = true);

  /// Each of these sends, and returns the stream.
  int get(const std::string& path, const Fields& more = {});
  int begin_post(const std::string& path, const Fields& more = {});
  int data(int id, std::string_view bytes, bool ends);
  void send(std::string_view bytes) const;

  /// Takes one frame. False at the end of the connection.
  bool listen();
  void listen_until(ext::FunctionRef<bool()> done);
  const Received& finish(int id);

  /// Returns once the server has read all that was sent, and has answered what it could at once.
  void sync();

  tcp::Stream stream;
  int last = -1;
  std::map<int, Received> received;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> goaways;  ///< The last stream, and the error.
  bool answers_pings = true;

 private:
  void decode(Received& into, std::string_view block, bool complete);

  nghttp2_hd_deflater* deflater_ = nullptr;
  nghttp2_hd_inflater* inflater_ = nullptr;
  int pongs_ = 0;
};

}  // namespace weft::test
