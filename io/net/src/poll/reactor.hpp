// The reactor connects a loop's descriptors to the kernel. It has an implementation on epoll, one on
// io_uring, and one on the simulated network.
//
// It offers two styles of I/O. Rare operations, such as accept and connect, use readiness: the caller makes
// its own non-blocking system call, and asks to be told when another call is worth trying. So a cancelled
// accept or connect leaves no request in the kernel that could still succeed. Receiving and sending on a
// stream are the hot path, and use completion: the reactor makes the calls, so io_uring needs one system call
// for each turn however many sockets are busy.
//
// Small messages are received into the reactor's own memory and copied out at once. Lending that memory to
// the consumer would save a copy, but then a few slow consumers could hold all of it and stop every socket of
// the loop.
//
// A socket whose recent receives were large is said to receive in bulk. All implementations read such a
// socket with plain system calls, into large blocks that are handed on without a copy. Only a few of those
// blocks are filled in a turn, so that they are still in the cache when they are used, and so that small
// messages never wait for long.
#pragma once

#include <cstdint>
#include <span>

#include <weft/ext/list.hpp>
#include <weft/ext/loop.hpp>
#include <weft/ext/poller.hpp>
#include <weft/io/ext/budgeted_step.hpp>
#include <weft/io/ext/buffer.hpp>
#include <weft/io/ext/descriptor.hpp>
#include <weft/runtime.hpp>

namespace weft::io {

/// Only its loop may call it, except for `wake`. `Descriptor` describes the requests.
class Reactor : public ext::Poller {
 public:
  /// The calling loop's, made on first use.
  static Reactor& current();

  virtual PollerKind kind() const noexcept = 0;

  void attach(Descriptor& descriptor);
  void close(Descriptor& descriptor) noexcept;
  void request_flush(Descriptor& descriptor) noexcept;
  void request(BudgetedStep& step) noexcept;

  /// A buffer that fits the largest datagram. It is the caller's until the caller next waits.
  std::span<char> scratch();

  /// As they stand, these two suit a reactor that calls `note_edges`.
  virtual void start(Descriptor& descriptor, Operation operation) noexcept;
  virtual void stop_receiving(Descriptor& descriptor) noexcept;
  void send(Descriptor& descriptor, std::span<iovec> pieces) noexcept;

 protected:
  /// A receive of more than `small_receive` bytes counts as bulk.
  explicit Reactor(std::size_t small_receive) noexcept : small_receive_(small_receive) {}

  /// Submits a send together with the other sends of this turn. False if the poller gains nothing by that.
  virtual bool send_in_batch(Descriptor& /*descriptor*/, std::span<iovec> /*pieces*/) noexcept {
    return false;
  }

  virtual void add(Descriptor& /*descriptor*/) {}

  /// Ends the descriptor's requests, and calls `release` when the kernel has none left.
  virtual void remove(Descriptor& descriptor) noexcept = 0;
  void release(Descriptor& descriptor) noexcept;

  /// For the most derived destructor: closes the descriptors whose handles outlive the runtime.
  void close_all() noexcept;

  /// Acts on what edge-triggered epoll reports for a descriptor.
  void note_edges(Descriptor& descriptor, std::uint32_t events) noexcept;

  /// Queues a plain receive for the next poll, whatever the kernel reports, unless one is queued.
  void queue_receive(Descriptor& descriptor) noexcept;
  bool has_queued_receives() const noexcept { return !small_receives_.empty() || !bulk_receives_.empty(); }
  /// Makes at most one receive for each queued descriptor, so that a socket that is always ready starves
  /// nothing.
  void run_queued_receives() noexcept;

 private:
  /// A call of a member function that is queued once, however often it is requested before it runs.
  struct CoalescedCall : ext::Runnable {
    CoalescedCall(Reactor& its_reactor, void (Reactor::*its_action)() noexcept) noexcept;
    void request(ext::Queue queue) noexcept;

    Reactor& reactor;
    void (Reactor::*action)() noexcept;
    bool queued = false;
  };

  void note_size(Descriptor& descriptor, std::size_t size, std::size_t room) const noexcept;
  std::size_t receive(Descriptor& descriptor) noexcept;
  void flush() noexcept;
  void run_steps() noexcept;
  void announce_closed() noexcept;

  const std::size_t small_receive_;
  ext::List<Descriptor, Open> open_;
  ext::List<Descriptor, Open> released_;
  std::size_t closing_ = 0;  ///< Descriptors that have left `open_` and are not yet released.
  ext::List<Descriptor, FlushQueued> unflushed_;
  ext::List<Descriptor, ReceiveQueued> small_receives_;
  ext::List<Descriptor, ReceiveQueued> bulk_receives_;
  Buffer scratch_;  ///< Empty. Only its room is used.
  bool flushing_several_ = false;
  CoalescedCall flush_{*this, &Reactor::flush};
  ext::List<BudgetedStep, BudgetedStep> steps_;
  CoalescedCall run_steps_{*this, &Reactor::run_steps};
  CoalescedCall announce_{*this, &Reactor::announce_closed};
};

}  // namespace weft::io
