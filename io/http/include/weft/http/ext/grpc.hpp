// What gRPC needs of HTTP, beyond the API for handlers. `weft::grpc` builds on it. Nothing here waits.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include <weft/http/request.hpp>
#include <weft/http/response.hpp>

namespace weft::http {

inline constexpr std::string_view grpc_type = "application/grpc";

/// Whether a `Content-Type` is `grpc_type`, with or without a format such as "+proto".
bool is_grpc(std::string_view type) noexcept;
inline bool is_grpc(Headers headers) noexcept { return is_grpc(headers.find("content-type").value_or("")); }

/// "NOT_FOUND" for 5. A number that gRPC does not define is "UNKNOWN".
std::string_view grpc_code_name(int code) noexcept;

/// The `grpc-status` that stands for an HTTP status other than 200.
int grpc_code_of(int status) noexcept;

/// Between any text and the value of `grpc-message`. A long text is cut short, because a client that finds
/// the trailers too large loses the status.
std::string to_grpc_message(std::string_view text);
std::string from_grpc_message(std::string_view value);

/// A response with status 200 and `grpc_type`. `trailers` is as for `Response::set_trailers`, but returns
/// valid lines that end in CRLF. If the response is `long_lived`, its client may leave it unread for longer
/// than `ServerOptions::stall_timeout`.
Response grpc_response(const BodyFlow& messages, std::function<Bytes()> trailers, bool long_lived);

/// Applies the server's limits to a reader that gathers a request's body into messages. A streamed body may
/// then be silent for any time between two messages. One thread at a time.
class MessageAccount {
 public:
  /// For a handler of `request`.
  explicit MessageAccount(const Request& request);
  MessageAccount(const MessageAccount&) = delete;
  MessageAccount& operator=(const MessageAccount&) = delete;
  ~MessageAccount();

  /// The reader now holds `arrived` bytes of a message of `length`, or zero if it is between two. Throws
  /// `Error` if the server has no memory for the message, or if it arrives too slowly.
  void hold(std::size_t arrived, std::size_t length);

 private:
  struct State;

  const std::unique_ptr<State> state_;
};

}  // namespace weft::http
