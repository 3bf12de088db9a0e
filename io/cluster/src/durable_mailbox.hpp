// Durable mailboxes: a JetStream work queue for each name, with one consumer that all processes pull from.
//
// The JetStream calls of nats.c block a thread each, and belong to one connection. These are the same
// requests, made through the transport.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "transport.hpp"

namespace weft::cluster::detail {

struct ApiResponse;
struct StreamConfig;

/// Constant once it is open. Any thread.
class DurableMailbox {
 public:
  static constexpr std::string_view consumer_name = "weft";
  /// A message becomes a dead letter once this many processes have died during its recorded attempts.
  static constexpr std::uint64_t max_crashes = 3;

  DurableMailbox(std::shared_ptr<NodeTransport> its_transport, std::string_view its_name,
                 const DurableOptions& options);

  /// Makes the stream unless it exists.
  void open() const;

  /// Makes the consumer, or leaves it as it is.
  void open_consumer() const;

  void store(std::string_view type, std::string_view body) const;

  std::string pull_subject() const;

  /// The number in a message's attempt record, or zero if it has none. Makes the stream of records if that is
  /// missing.
  std::uint64_t crashes_of(const std::string& identity) const;
  /// Records that an attempt begins. `crashes` is what the message is to count if the process dies now.
  void record_attempt(const std::string& identity, std::uint64_t crashes) const;
  /// What removes the record. Never waits.
  OutboundFrame erasure_of(const std::string& identity) const;

  /// Stores a message, as it came, in the mailbox `NAME.dead-letters`.
  void keep_dead_letter(const std::string& identity, std::string_view payload) const;

  const std::shared_ptr<NodeTransport> transport;
  const std::string name;
  const std::string stream;

 private:
  [[noreturn]] void refuse(RemoteError::Cause cause, const std::string& why) const;
  std::optional<ApiResponse> read(const std::optional<InboundFrame>& answer) const;

  /// False if there is no time for another attempt.
  bool pause(int attempt, TimePoint deadline) const;

  void open(StreamConfig config) const;
  void store(OutboundFrame frame) const;

  /// Keeps asking while the brokers have no leader, or too few of them know each other.
  ApiResponse manage(const std::string& path, std::string_view body, TimePoint deadline) const;

  const std::string subject_;
  const std::string attempts_stream_;
  const std::string attempts_subject_;  ///< A message's identity follows it.
  const DurableOptions options_;
};

}  // namespace weft::cluster::detail
