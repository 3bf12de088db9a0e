// JetStream, the brokers' storage: streams of numbered messages, each with a subject.
//
// The JetStream calls of nats.c block a thread each, and belong to one connection. These are the same
// requests, made through the transport.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/io/json.hpp>

#include "transport.hpp"

namespace weft::cluster::detail {

// JetStream's numbers for errors.
inline constexpr int message_missing = 10037;
inline constexpr int stream_missing = 10059;
inline constexpr int wrong_last_sequence = 10071;
inline constexpr int temporarily_unavailable = 10008;

struct ApiError {
  int code = 0;  ///< As in HTTP.
  int err_code = 0;
  std::string description{};
};
BOOST_DESCRIBE_STRUCT(ApiError, (), (code, err_code, description))

struct StreamConfig {
  std::string name{};
  std::vector<std::string> subjects{};
  std::string retention = "limits";
  std::string storage = "file";
  std::string discard = "new";
  std::int64_t max_bytes = -1;
  std::int64_t max_msgs_per_subject = -1;
  std::size_t num_replicas = 0;  ///< Zero means three, or one if the broker stands alone.
};
BOOST_DESCRIBE_STRUCT(StreamConfig, (),
                      (name, subjects, retention, storage, discard, max_bytes, max_msgs_per_subject,
                       num_replicas))

struct StreamState {
  std::uint64_t last_seq = 0;
  std::map<std::string, std::uint64_t> subjects{};
};
BOOST_DESCRIBE_STRUCT(StreamState, (), (last_seq, subjects))

struct StoredMessage {
  std::string subject{};
  std::uint64_t seq = 0;
  std::string data{};  ///< In base64 while it is part of an `ApiResponse`.
};
BOOST_DESCRIBE_STRUCT(StoredMessage, (), (subject, seq, data))

struct ApiResponse {
  bool failed_with(int number) const noexcept { return error && error->err_code == number; }

  std::optional<ApiError> error{};
  StreamConfig config{};
  StreamState state{};
  std::uint64_t seq = 0;
  std::uint64_t total = 0;  ///< How many subjects there are, of which `state` has one page.
  StoredMessage message{};
};
BOOST_DESCRIBE_STRUCT(ApiResponse, (), (error, config, state, seq, total, message))

/// The name of the stream for `name` in a space. A stream's name has no dots.
std::string stream_name(const NodeTransport& transport, std::string_view name);

/// Nothing if the frame is not an answer of JetStream's. Never waits.
std::optional<ApiResponse> parse_response(const InboundFrame& frame);

/// Whether the brokers run JetStream and let this node use it. Throws `TimedOut`.
bool has_jetstream(NodeTransport& transport);

/// Any thread. Its calls wait, and throw `TimedOut`, `NoResponder` without JetStream, or `RemoteError`.
class JetStream {
 public:
  /// `user` names what the streams are for, in the text of errors.
  JetStream(std::shared_ptr<NodeTransport> transport, std::string user) noexcept
      : transport_(std::move(transport)), user_(std::move(user)) {}

  /// Makes the stream unless it exists.
  void open(StreamConfig config) const;

  /// Stores the frame once. False if its `expected` sequence is not the last of its subject.
  bool store(OutboundFrame frame) const;

  /// The message that `query` asks for, if there is one.
  std::optional<StoredMessage> get(const std::string& stream, const json::Value& query) const;

  /// Keeps asking while the brokers have no leader, or too few of them know each other. The response may hold
  /// an error.
  ApiResponse request(const std::string& path, std::string_view body, TimePoint deadline) const;
  /// `request`, which throws the response's error.
  ApiResponse require(const std::string& path, std::string_view body) const;

  [[noreturn]] void refuse(Cause cause, const std::string& why) const;

 private:
  std::shared_ptr<NodeTransport> transport_;
  std::string user_;
};

}  // namespace weft::cluster::detail
