#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include <cstdint>
#include <span>
#include <string_view>

#include <weft/ext/list.hpp>
#include <weft/io/ext/fd.hpp>

namespace weft::io {

class Buffer;
class Reactor;

/// What a descriptor can ask of its reactor. Only the reactor itself asks for `hangup`.
enum class Operation : std::uint8_t { readable, writable, receive, send, hangup };

class Operations {
 public:
  bool has(Operation operation) const noexcept { return (bits_ & bit(operation)) != 0; }
  bool empty() const noexcept { return bits_ == 0; }

  /// Each returns whether it changed the set.
  bool add(Operation operation) noexcept { return assign(bits_ | bit(operation)); }
  bool remove(Operation operation) noexcept { return assign(bits_ & ~bit(operation)); }

 private:
  static unsigned bit(Operation operation) noexcept { return 1U << static_cast<unsigned>(operation); }
  bool assign(unsigned bits) noexcept {
    return std::exchange(bits_, static_cast<std::uint8_t>(bits)) != bits;
  }

  std::uint8_t bits_ = 0;
};

/// A socket takes `recv` and `send`, and a pipe takes `read` and `write`. A terminal counts as a pipe.
enum class DescriptorKind : std::uint8_t { socket, pipe };

/// `writev` with no `SIGPIPE`. Returns a count or a negative `errno`. Any thread.
ssize_t write_without_signal(int fd, std::span<iovec> pieces) noexcept;

// The tags of the reactor's lists.
struct Open;
struct FlushQueued;
struct ReceiveQueued;

/// A non-blocking file descriptor that is registered with a loop's reactor, the part of the loop that talks
/// to epoll or io_uring. A subclass makes requests, and the reactor answers by calling the `on_` functions.
/// Those calls come in the middle of a poll, so they must be short, and must not wait or call code that
/// might.
///
/// From `attach` until `on_closed`, only that loop may touch the object, and it must not be destroyed. When
/// the loop ends, it closes all of its descriptors.
class Descriptor : public ext::Link<Open>, public ext::Link<FlushQueued>, public ext::Link<ReceiveQueued> {
 public:
  int fd() const noexcept { return fd_.get(); }
  bool closing() const noexcept { return closing_; }

  /// Registers with the calling loop. Throws `std::system_error`.
  void attach();

  /// Withdraws all requests. `on_release` and `on_closed` follow. After that, further requests and calls
  /// of `close` do nothing.
  void close() noexcept;

 protected:
  explicit Descriptor(Fd fd, DescriptorKind kind = DescriptorKind::socket) noexcept
      : fd_(std::move(fd)), exceptional_(kind == DescriptorKind::pipe), pipe_(kind == DescriptorKind::pipe) {}
  ~Descriptor() = default;

  bool is_pipe() const noexcept { return pipe_; }

  /// Asks for one `on_ready`, which may be spurious. Call it when a system call has just said that it would
  /// block.
  void await(Operation readiness) noexcept;
  virtual void on_ready(Operation /*readiness*/) noexcept {}

  /// The descriptor that io_uring polls to learn that this one is readable.
  virtual int readable_fd() const noexcept { return fd(); }

  /// Starts or stops calls to `on_received`, whose argument lasts only for the call. Receives that are under
  /// way are still delivered. The last call is `on_receive_end`, with an `errno` or with zero for the end of
  /// the stream.
  void set_receiving(bool receiving) noexcept;
  virtual void on_received(std::string_view /*data*/) noexcept {}
  virtual void on_receive_end(int /*error*/) noexcept {}

  /// A buffer that the reactor may receive into directly, with no copy. The reactor then calls `on_appended`
  /// in place of `on_received`.
  virtual Buffer* receiving_buffer() noexcept { return nullptr; }
  virtual void on_appended() noexcept {}

  /// Asks for one `on_flush` at the end of the turn.
  void request_flush() noexcept;
  virtual void on_flush() noexcept {}

  /// Sends what fits in the socket's buffer, and calls `on_sent` with a count or a negative `errno`, now or
  /// from the next poll, even after `close`. The bytes must last until then. Only one send may be in
  /// progress.
  void send(std::span<iovec> pieces) noexcept;
  virtual void on_sent(ssize_t /*result*/) noexcept {}

  /// Sends at once, and returns what `on_sent` would be given.
  ssize_t send_now(std::span<iovec> pieces) noexcept;

  /// The kernel has let go of every buffer, and the descriptor is about to be closed.
  virtual void on_release() noexcept {}

  /// The last call, in the close phase or as the loop ends. It may destroy this object.
  virtual void on_closed() noexcept = 0;

 private:
  friend class Reactor;
  friend class Epoll;
  friend class Uring;

  template <class Tag>
  ext::Link<Tag>& link() noexcept {
    return *this;
  }

  bool is_bulk() const noexcept { return bulk_ > 0 || pipe_; }
  void note_bulk() noexcept { bulk_ = 7; }

  /// Receives at once, and returns a count or a negative `errno`.
  ssize_t receive_now(std::span<char> room) noexcept;

  void deliver_readiness(Operation readiness) noexcept {
    if (wanted_.remove(readiness)) on_ready(readiness);
  }
  void deliver_end(int error) noexcept {
    wanted_.remove(Operation::receive);
    on_receive_end(error);
  }

  Reactor* reactor_ = nullptr;
  Fd fd_;
  bool closing_ = false;
  Operations wanted_;
  Operations in_kernel_;        ///< io_uring: the requests whose last completion is still to come.
  bool has_input_ : 1 = false;  ///< A plain receive might not block.
  bool exceptional_ : 1;        ///< A short receive no longer proves that nothing is left.
  bool pipe_ : 1;
  bool polling_ : 1 = false;  ///< io_uring: the receive in the kernel is only a poll.
  /// Above zero while the socket receives in bulk. A large receive sets it, and each small one counts it
  /// down.
  std::uint8_t bulk_ : 3 = 0;
  std::uint8_t expected_ = 16;  ///< The base-2 logarithm of the next bulk receive's size.
};

}  // namespace weft::io
