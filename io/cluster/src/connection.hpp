// One connection to one broker: the only code that calls nats.c.
//
// By default, nats.c has a thread that reads, one for each subscription, and one that flushes a millisecond
// late. It drops messages when a subscription's queue is full. Every call takes one lock, which nats.c holds
// through blocking writes and through each attempt to reconnect, and it replays a buffer after reconnecting.
//
// So weft uses nats.c in its event-loop mode, without reconnecting or pings, and with synchronous
// subscriptions that have no limits and are emptied after every read. nats.c then does I/O only when it is
// told to, on the caller's thread. With TLS it still waits for the rest of a record, for ever if the broker
// has frozen, so a watchdog thread shuts down the socket under a call that has taken too long.
//
// A synchronous subscription reports the broker's "no responders" without the subject, which would say which
// endpoint it is for. But the broker keeps that status in order with the messages that the connection sends
// to itself. So before a frame that may get the status, the connection sends itself a *mark*: a message with
// the number of the frame's endpoint.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <weft/cluster/options.hpp>

#include "address.hpp"
#include "frame.hpp"

namespace weft::cluster::detail {

/// One thread at a time.
class BrokerConnection {
 public:
  /// Blocks. Throws `ConnectFailed`. A thread of nats.c calls `on_lame_duck` when `lame_duck` becomes true.
  BrokerConnection(const NodeOptions& options, const BrokerAddress& broker,
                   std::function<void()> on_lame_duck);
  BrokerConnection(const BrokerConnection&) = delete;
  ~BrokerConnection();

  /// The socket, to poll. It stays open as long as this object lives.
  int descriptor() const noexcept;
  /// What to poll it for.
  short events() const noexcept;
  bool open() const noexcept;
  /// Whether the broker has said that it is about to end.
  bool lame_duck() const noexcept;
  /// Whether the broker has said that this user may not ask about JetStream.
  bool denies_jetstream() const noexcept;
  std::size_t max_payload() const noexcept;

  /// Buffers the frame. Never blocks.
  void put(const OutboundFrame& frame);
  /// Whether the buffer holds anything.
  bool backlog() const noexcept;
  /// Writes what the socket takes. With TLS it blocks until that is all.
  void write();
  /// Half-closes the socket. The broker then takes what has been written, sends what it holds, and closes the
  /// connection.
  void end_writing() noexcept;
  /// Whether `write` is sure not to block for a few kilobytes more.
  bool has_room() const noexcept;

  /// Reads once from a socket that is readable, and appends the frames, unparsed. Those of the first
  /// subscription come first.
  void read(std::vector<InboundFrame>& frames);

  /// Gives back the memory of the messages that have been read or written.
  void free_messages() noexcept;

 private:
  struct NatsState;
  std::unique_ptr<NatsState> state_;
};

}  // namespace weft::cluster::detail
