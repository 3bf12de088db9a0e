// Durable mailboxes: a JetStream work queue for each name, with one consumer that all processes pull from.
//
// The JetStream calls of nats.c block a thread each, and belong to one connection. These are the same
// requests, made through the hub.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "cluster/hub.hpp"

namespace weft::cluster::detail {

struct StreamAnswer;

/// Constant once it is open. Any thread.
class Mailbox {
 public:
  static constexpr std::string_view consumer_name = "weft";

  Mailbox(std::shared_ptr<Hub> its_hub, std::string_view its_name, const DurableOptions& options);

  /// Makes the stream unless it exists.
  void open() const;

  /// Makes the consumer, or leaves it as it is.
  void open_consumer() const;

  void store(std::string_view type, std::string_view body) const;

  const std::shared_ptr<Hub> hub;
  const std::string name;
  const std::string stream;

 private:
  [[noreturn]] void refuse(RemoteError::Cause cause, const std::string& why) const;
  std::optional<StreamAnswer> read(const std::optional<Frame>& answer) const;

  /// False if there is no time for another attempt.
  bool pause(int attempt, TimePoint deadline) const;

  StreamAnswer create(std::size_t replicas, TimePoint deadline) const;

  /// Keeps asking while the brokers have no leader, or too few of them know each other.
  StreamAnswer manage(const std::string& path, std::string_view body, TimePoint deadline) const;

  const std::string subject_;
  const DurableOptions options_;
};

}  // namespace weft::cluster::detail
