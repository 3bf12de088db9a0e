// Durable mailboxes: a JetStream work queue for each name, with one consumer that all processes pull from.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "jetstream.hpp"

namespace weft::cluster::detail {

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
  const JetStream jetstream_;
  const std::string subject_;
  const std::string attempts_stream_;
  const std::string attempts_subject_;  ///< A message's identity follows it.
  const DurableOptions options_;
};

}  // namespace weft::cluster::detail
