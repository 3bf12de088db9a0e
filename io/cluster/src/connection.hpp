// One connection to one broker: the only code that calls nats.c.
//
// Left to itself, nats.c has a thread that reads, one for each subscription, and one that flushes a
// millisecond late. It drops messages when a subscription's queue is full. Every call takes one lock, which
// it holds through blocking writes and through each attempt to reconnect, and it replays a buffer afterwards.
//
// So it is used in its event-loop mode, with synchronous subscriptions that have no limits and are emptied
// after every read, and without reconnecting or pings. It then does I/O only when it is told to, on the
// caller's thread. With TLS it still waits for the rest of a record, for ever if the broker has frozen, so a
// watchdog breaks the socket of a call that has taken too long.
//
// Such a subscription reports the broker's "no responders" without the subject that says whose it is. But the
// broker sends it in order with the connection's messages to itself. So a packet that needs to know is
// preceded by one of those, a *mark*, with its endpoint's number.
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
class Connection {
 public:
  /// Blocks. Throws `ConnectFailed`. A thread of nats.c calls `on_lame_duck` when `lame_duck` becomes true.
  Connection(const NodeOptions& options, const BrokerAddress& broker, std::function<void()> on_lame_duck);
  Connection(const Connection&) = delete;
  ~Connection();

  /// To poll. It stays open as long as this object.
  int descriptor() const noexcept;
  /// What to poll it for.
  short events() const noexcept;
  bool open() const noexcept;
  /// Whether the broker has said that it is about to end.
  bool lame_duck() const noexcept;
  std::size_t max_payload() const noexcept;

  /// Buffers the packet. Never blocks.
  void put(const Packet& packet);
  /// Whether the buffer holds anything.
  bool backlog() const noexcept;
  /// Writes what the socket takes. With TLS it blocks until that is all.
  void write();
  /// The broker then takes what has been written, sends what it holds, and closes the connection.
  void end_writing() noexcept;
  /// Whether `write` is sure not to block for a few kilobytes more.
  bool has_room() const noexcept;

  /// Reads once from a socket that is readable, and appends the frames, unparsed. Those of the first
  /// subscription come first.
  void read(std::vector<Frame>& frames);

  /// Gives back the memory of the messages that have been read.
  void tidy() noexcept;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weft::cluster::detail
