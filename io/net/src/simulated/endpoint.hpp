// TCP, as far as a program can tell it from Linux's: the handshake, flow control, half-closes, resets,
// retransmission with backoff, and keep-alive. There is no congestion control.
//
// The two ends know each other, which makes this much shorter than the real protocol. Written bytes go
// straight into the peer's memory, and segments only say how many of them have arrived. Each end sends its
// segments in order, so a lost one holds back the rest until it gets through, and none is ever doubled or out
// of place. An idle connection over a working link has no events at all, so a simulation can still tell that
// it hangs.
#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "simulated/network.hpp"
#include "simulated/readiness.hpp"

namespace weft::io::simulated {

/// One end of a TCP connection or of a Unix one. Results are those of the system calls, with a negative
/// `errno` for a failure.
class Endpoint final : NetworkObserver {
 public:
  /// What becomes of a client's SYN.
  enum class Admission : std::uint8_t { accepted, refused, dropped };

  /// Gives the server's end to its listener once the handshake is done. False if the listener has gone.
  using Enqueue = std::function<bool(std::shared_ptr<Endpoint>)>;

  /// Looks for a listener when the SYN arrives, and sets `enqueue` if it accepts.
  using Acceptor = std::function<Admission(Enqueue& enqueue)>;

  struct Side {
    const Host& host;
    SocketAddress address;
  };

  /// Starts a handshake, and returns the client's end. A pointer to either end keeps both alive.
  static std::shared_ptr<Endpoint> connect(Network& network, const Side& client, const Side& server,
                                           Acceptor acceptor);

  const SocketAddress& address() const noexcept { return address_; }
  const SocketAddress& peer_address() const noexcept { return peer_->address_; }

  /// `readiness` belongs to the socket that has this end, and must last until `close`.
  void attach(Readiness& readiness) noexcept;

  /// What calling `connect` again returns.
  int handshake_result() noexcept;
  ssize_t send(std::span<const iovec> pieces);
  ssize_t receive(std::span<char> room);
  int end_output();

  /// The program has let go. What it has written is still delivered, unless it asks for a reset or has left
  /// input unread.
  void close(bool resets);

  std::size_t unread() const noexcept { return received_ - (input_ended_ ? 1 : 0) - read_; }
  std::size_t unacknowledged() const noexcept { return written_ - acknowledged_; }

 private:
  struct Pair;

  enum class State : std::uint8_t { closed, connecting, accepting, open };
  enum class Kind : std::uint8_t { syn, syn_ack, data, reset };

  /// Positions count the bytes of a stream, and its FIN as one more. A segment with nothing new is an ACK.
  struct Segment {
    Kind kind;
    bool fin;
    std::uint64_t end;
    std::uint64_t acknowledged;
    std::uint64_t window_end;
    Trip trip;
  };

  Endpoint(Network& network, const Side& own, const Side& other, Endpoint* peer);

  void on_crash(const Host& host) override;
  void on_link_changed() override { watch_peer(); }

  /// Calls `action` at `when`, unless `due` says that it will be called before.
  void set_timer(TimePoint Endpoint::* due, TimePoint when, void (Endpoint::*action)());

  void emit(Kind kind, std::size_t size = 0);
  void send_written();
  void deliver();
  void retransmit();
  /// False if the segment is dropped.
  bool on_segment(const Segment& segment);
  bool on_syn();
  void on_data(const Segment& segment);
  void on_reset();

  void watch_peer();
  void probe_peer();
  void repeat_syn();
  void time_out();

  void abort();
  void fail(int error);
  void signal(std::uint32_t events) noexcept;
  void record(const char* what) const;

  bool is_local() const noexcept { return &link_ == &network_.local_link(); }
  bool is_finished() const noexcept;
  std::size_t send_room() const noexcept;

  Network& network_;
  const Host& host_;
  const SocketAddress address_;
  NetworkLink& link_;  ///< Towards the peer.
  Endpoint* const peer_;
  std::weak_ptr<Endpoint> self_;
  Acceptor acceptor_;  ///< Only a server's end has one.
  Enqueue enqueue_;
  Readiness* readiness_ = nullptr;
  const std::size_t buffer_size_;  ///< For output, and again for input.

  State state_ = State::closed;
  int error_ = 0;  ///< Reported once.
  bool orphaned_ = false;

  std::uint64_t written_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t acknowledged_ = 0;
  std::uint64_t window_end_ = 0;  ///< How far the peer lets it send.
  bool output_ended_ = false;
  bool awaits_room_ = false;

  std::string input_;  ///< Its end is all that the peer has written.
  std::size_t input_start_ = 0;
  std::uint64_t read_ = 0;
  std::uint64_t received_ = 0;
  std::uint64_t advertised_ = 0;
  bool input_ended_ = false;

  std::deque<Segment> in_flight_;
  int losses_ = 0;  ///< Of the first of those.
  TimePoint heard_ = now();
  TimePoint delivery_due_ = never;
  TimePoint probe_due_ = never;
};

}  // namespace weft::io::simulated
