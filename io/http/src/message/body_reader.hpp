#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <optional>

#include <weft/http/body.hpp>
#include <weft/io/ext/loop_bound.hpp>
#include <weft/time.hpp>

namespace weft::http {

/// A protocol's side of a body that is still arriving. It is called on the protocol's loop, and never waits.
class BodySource {
 public:
  /// Takes what has arrived, which may be empty. Returns nothing at the end of the body. Throws `Error` if
  /// the body is malformed or cut short. A server sends "100 Continue" at the first call.
  virtual std::optional<Bytes> take() = 0;

  /// In place of `take`, for a body that is wanted whole: returns all of it, or nothing if it is incomplete.
  /// It also throws `Error` if the body is too large, or if there is no memory for it.
  virtual std::optional<Bytes> collect() = 0;

  /// Once the body has ended: takes the lines of its trailers.
  virtual Bytes take_trailers() = 0;

  /// A number that grows with each byte of the body that is being collected.
  virtual std::uint64_t progress() const noexcept = 0;

  /// Whether that body holds memory which others need. It then counts as stalled unless 64 KiB of it arrive
  /// within each stall limit.
  virtual bool blocks_others() const noexcept = 0;

 protected:
  ~BodySource() = default;
};

/// Lets any thread read a body that is still arriving. The reader queues nothing: the bytes stay with the
/// source until they are taken, and only then does the protocol let the peer send more. Copies of the request
/// keep the reader alive.
class BodyReader final : public io::LoopBound {
 public:
  /// The protocol's loop only. A reader that gets nothing for `stall_limit` fails with 408.
  static ext::Ref<BodyReader> open(BodySource& source, Delay stall_limit);

  /// The source may have something new. While a body is being collected, mere progress needs no call. The
  /// protocol's loop only.
  void notify() noexcept { reader_.notify_all(); }

  /// The request is over, and the source is never called again. The protocol's loop only.
  void detach() noexcept;

  // Any thread.

  /// The pieces, for one run.
  BodyFlow flow();

  /// Waits for all of it. Every call has the same outcome, also after the request has ended.
  Bytes whole();
  BodyFlow whole_flow();

  /// Whether the next waits for a piece are exempt from the stall limit. Never waits.
  void allow_silence(bool allowed) noexcept { may_be_silent_.store(allowed, std::memory_order_relaxed); }

  /// How many of the next bytes the reader has already charged to the server's budget. Neither waits.
  void set_reserved(std::size_t bytes) noexcept { reserved_.store(bytes, std::memory_order_relaxed); }
  std::size_t reserved() const noexcept { return reserved_.load(std::memory_order_relaxed); }

  /// Empty until the body has been read to its end. Never waits.
  const Bytes& trailers() const noexcept;

 private:
  BodyReader(BodySource& source, Delay stall_limit);

  std::optional<Bytes> read();
  void collect();
  void keep_trailers();
  void set_result(Bytes all, std::exception_ptr failure) noexcept;
  BodySource& source() const;
  bool wait_until(TimePoint deadline);

  io::Descriptor* descriptor() noexcept override { return nullptr; }
  void on_dropped() noexcept override {}

  std::atomic<bool> claimed_{false};    ///< Any thread. It publishes nothing, so it is relaxed.
  std::atomic<bool> collected_{false};  ///< Release in `set_result` and acquire in `whole`, for the next two.
  Bytes whole_;
  std::exception_ptr failure_;
  std::atomic<bool> has_trailers_{false};  ///< Release in `keep_trailers` and acquire in `trailers`.
  Bytes trailers_;
  std::atomic<bool> may_be_silent_{false};  ///< It publishes nothing, so it is relaxed, as is the next.
  std::atomic<std::size_t> reserved_{0};
  // The protocol's loop only.
  BodySource* source_;
  const Delay stall_limit_;
  ext::Notify reader_;
};

}  // namespace weft::http
