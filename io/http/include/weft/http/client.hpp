#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <weft/http/body.hpp>
#include <weft/http/client_message.hpp>
#include <weft/io/byte_stream.hpp>
#include <weft/io/credentials.hpp>
#include <weft/time.hpp>

namespace weft::http {

namespace client {
class Download;
class Session;
}  // namespace client

struct ClientOptions {
  /// Sent with every request.
  Fields headers{};
  /// For resolving the name, connecting and the TLS handshake together.
  Delay connect_timeout = std::chrono::seconds(10);
  /// How long the server may neither send nor take a byte while the caller waits for it.
  Delay stall_timeout = std::chrono::seconds(30);
  /// For a whole call, with its redirects. The time that a streamed body takes does not count.
  Delay timeout = std::chrono::minutes(5);
  /// How long an unused connection is kept.
  Delay idle_timeout = std::chrono::seconds(60);
  /// How many unused connections each loop keeps.
  std::size_t max_idle_connections = 256;
  /// With zero, a redirect is returned like any other response.
  std::size_t max_redirects = 10;
  std::size_t max_header_size = std::size_t{64} << 10;
  /// For a body that is not streamed, before and after decompression.
  std::size_t max_body_size = std::size_t{64} << 20;
  /// For any body that is decompressed.
  std::size_t max_decompressed_size = std::size_t{256} << 20;
  /// Ask for gzip and undo it, unless the request has an `Accept-Encoding` or a `Range` of its own.
  bool decompress = true;
  /// Offer HTTP/2 in the TLS handshake.
  bool http2 = true;
  /// Which servers to believe, and what to show them. By default, those that the system trusts.
  tls::Trust trust{};
  /// The URL of a proxy, or "" for none. By default `http_proxy`, `https_proxy` and `no_proxy` in the
  /// environment decide, for all but loopback addresses.
  std::optional<std::string> proxy{};
  /// How many connections each loop may have to one origin. Further requests wait their turn, within
  /// `timeout`.
  std::size_t max_connections_per_host = SIZE_MAX;
  /// Speak HTTP/2 to `http://` URLs from the first byte, which the server must expect ("prior knowledge").
  bool cleartext_http2 = false;
  /// The path of a Unix socket, to which every connection is then made, whatever the URL's host and `proxy`.
  std::string unix_socket{};
};

/// A response whose body is still to come. Copies share it. Dropping the last one before the end gives up the
/// rest. Any thread.
class ClientStream : public ClientHead {
 public:
  ClientStream(ClientHead head, std::shared_ptr<client::Download> download) noexcept
      : ClientHead(std::move(head)), download_(std::move(download)) {}

  /// The body as it arrives, as a `Flow<Bytes>`. The server is held back while nobody reads. A body that ends
  /// early fails with `ClientError`. The flow keeps the response open, and can be run once, cancelled or not;
  /// a second run throws `std::logic_error`.
  BodyFlow body() const;

  /// The fields that followed the body. There are none until the body's flow has run to its end. The view
  /// lasts as long as the response. Never waits.
  Headers trailers() const noexcept;

  /// Takes the connection after status 101, which answers a request with the headers `Connection: Upgrade`
  /// and `Upgrade`. Reading starts with the first byte after the response's head. The client's limits and
  /// timeouts no longer apply. Throws `std::logic_error` for another status, or on a second call.
  ByteStream take_connection() const;

 private:
  std::shared_ptr<client::Download> download_;
};

/// Makes requests, over a pool of connections for each loop. Copies share the pools. Dropping the last one
/// closes them; an unused connection never keeps the runtime alive.
///
/// Any loop may use it. Calls from other threads are carried to the loop that made it, and throw
/// `std::logic_error` if none did. Every request waits; cancelling it returns at once and drops its
/// connection, and the server may have acted on it.
///
/// Any status is a result. A failure is a `ClientError`, and a method or a header that cannot be sent is a
/// `std::invalid_argument`.
class Client {
 public:
  /// Never waits. Any thread.
  explicit Client(ClientOptions options = {});
  Client(const Client&) = default;
  Client& operator=(const Client&) = default;
  ~Client() = default;

  /// Waits for the whole response.
  ClientResponse send(const ClientRequest& request) const;

  /// Waits until the request has been sent and the head of the response has come.
  ClientStream open(const ClientRequest& request) const;

  /// Waits only for the head of the response, so that both bodies can stream at once. A copy of the request's
  /// flow runs in a task of its own and may outlive this call, so it must own what it uses. The flow is
  /// cancelled when the response is dropped. If the flow fails, this call or the response's flow throws that
  /// exception. The response's flow ends only once the request's flow has ended too.
  ClientStream open_duplex(const ClientRequest& request) const;

  ClientResponse get(Url url, Fields headers = {}) const {
    return send({.url = std::move(url), .headers = std::move(headers)});
  }

  ClientResponse post(Url url, Payload body, Fields headers = {}) const {
    return send({"POST", std::move(url), std::move(headers), std::move(body)});
  }

 private:
  std::shared_ptr<client::Session> session_;
};

}  // namespace weft::http
