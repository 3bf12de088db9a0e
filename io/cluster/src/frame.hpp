// The wire format, which docs/cluster.md specifies: a line of JSON, the head, and then the bodies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <weft/cluster/errors.hpp>
#include <weft/io/bytes.hpp>
#include <weft/io/json/value.hpp>

namespace weft::cluster::detail {

using Cause = RemoteError::Cause;

enum class FrameKind : std::uint8_t {
  none,
  send,
  ask,
  reply,
  error,
  find,
  offer,
  probe,
  grant,
  gone,
  subscribe,
  unknown
};

/// The `version` in a head that has a type. A head without one is of version 1, as stored messages may be.
inline constexpr std::uint64_t format_version = 2;

/// A field that is zero or empty is left out.
struct FrameHead {
  FrameKind kind = FrameKind::none;
  std::string type{};
  std::uint64_t version = 0;  ///< For reading. A frame with a type has `format_version`.
  std::uint64_t id = 0;
  std::uint64_t timeout_ms = 0;
  std::uint64_t count = 0;
  std::uint64_t sent = 0;
  std::uint64_t sent_bytes = 0;
  std::uint64_t done = 0;
  std::uint64_t done_bytes = 0;
  std::uint64_t window = 0;
  std::uint64_t window_bytes = 0;
  bool last = false;
  std::string code{};
  std::optional<json::Value> context{};  ///< For reading. `OutboundFrame` has the text to write.
};

inline constexpr std::size_t longest_head = 8192;
/// What a head and a NATS header take at most, apart from the context.
inline constexpr std::size_t head_room = 512;

/// A NATS message that has been received.
struct InboundFrame {
  /// Fills in the fields below `payload`. Never waits.
  void parse();

  /// Whether it is of version 1, in which a type has no namespaces.
  bool is_version_1() const noexcept { return head.version <= 1; }
  /// How its bodies are read. Version 1 wrote every empty optional as null.
  json::ParseOptions parse_options() const noexcept { return {.null_is_absent = is_version_1()}; }

  /// Whether the node has sent it to itself, and to no endpoint.
  bool is_echo() const noexcept { return subscription == 0 && endpoint == 0 && !no_responders; }

  std::uint64_t subscription = 0;
  std::uint64_t endpoint = 0;    ///< The number that its subject ends in.
  std::string from{};            ///< Its reply subject.
  bool no_responders = false;    ///< The broker's status that nobody listens where a frame was sent.
  std::string status_subject{};  ///< The whole subject, if there is no payload, as in a JetStream status.
  Bytes payload{};

  FrameHead head{};
  Bytes body{};
  std::string problem{};  ///< Why the head cannot be read.
};

/// A message to publish, or a change of the subscriptions, in the outbox.
struct OutboundFrame {
  enum class Action : std::uint8_t { publish, subscribe, unsubscribe, none };

  /// Appends the head, unless its kind is `none`, and the body. Never waits.
  void write_to(std::string& text) const;

  std::string to{};
  std::string from{};  ///< The reply subject, or a subscription's queue group.
  FrameHead head{};
  std::string context{};
  std::string body{};
  std::string message_id{};  ///< JetStream stores only one of the messages that have the same id.
  /// JetStream stores the message only if this is the sequence of its subject's last one, or zero and there
  /// is none.
  std::optional<std::uint64_t> expected{};
  bool unmarked = false;  ///< Its sender does without the broker's "no responders". See `connection.hpp`.
  Action action = Action::publish;
  std::uint64_t subscription = 0;
};

/// An exception on its way to another process.
struct RemoteFailure {
  RemoteFailure(std::string_view its_code, std::string_view text);
  RemoteFailure(RemoteError::Cause cause, std::string_view text);

  OutboundFrame to(std::string address, std::uint64_t id) const;

  std::string code;
  std::string body;
};

/// Throws what a frame with a `code` stands for.
[[noreturn]] void throw_failure(const InboundFrame& frame);

/// Cuts the next of `left` bodies, with its line end, from the front of `rest`.
std::string_view next_body(std::string_view& rest, std::uint64_t left) noexcept;

/// Cuts the `@TYPE ` from a body that has one. Its type is otherwise the head's.
std::string_view cut_type(std::string_view& body, const FrameHead& head) noexcept;

/// The number after the last dot, or zero.
std::uint64_t number_in(std::string_view subject) noexcept;

}  // namespace weft::cluster::detail
