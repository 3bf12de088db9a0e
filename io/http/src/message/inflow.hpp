#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <optional>

#include <weft/http/body.hpp>
#include <weft/io/ext/loop_bound.hpp>
#include <weft/time.hpp>

namespace weft::http {

/// A request's body that is still arriving, between the protocol that receives it and whoever reads it.
/// It queues nothing: bytes stay with the protocol until the reader takes them, and taking is the demand on
/// which the protocol opens its window. Copies of the request keep it alive, on any thread.
class Inflow final : public io::LoopBound {
 public:
  /// The protocol's side. It is called on its own loop, and never waits.
  class Source {
   public:
    /// What has arrived, which may be empty, or nothing at the end of the body. Throws `Error` if the body is
    /// malformed or cut short. Its first call is the time for "100 Continue".
    virtual std::optional<Bytes> take() = 0;

    /// In place of `take`, for a body that is wanted whole: all of it, or nothing yet. It also throws `Error`
    /// if the body is too large or has no room.
    virtual std::optional<Bytes> gather() = 0;

    /// A number that grows as the client sends the body that is being gathered.
    virtual std::uint64_t progress() const noexcept = 0;

    /// Whether that body holds memory which others need. It then counts as stalled unless it brings 64 KiB
    /// within each stall limit.
    virtual bool blocks_others() const noexcept = 0;

   protected:
    ~Source() = default;
  };

  /// The protocol's loop only. A reader that gets nothing for `stall_limit` fails with 408.
  static ext::Ref<Inflow> open(Source& source, Delay stall_limit);

  /// The source may have something new. While a body is being gathered, mere progress needs no call. The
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

 private:
  Inflow(Source& source, Delay stall_limit);

  std::optional<Bytes> read();
  void gather();
  void conclude(Bytes all, std::exception_ptr failure) noexcept;
  Source& source() const;
  bool wait_until(TimePoint deadline);

  io::Descriptor* descriptor() noexcept override { return nullptr; }
  void on_dropped() noexcept override {}

  std::atomic<bool> claimed_{false};   ///< Any thread. It publishes nothing, so it is relaxed.
  std::atomic<bool> gathered_{false};  ///< Release in `conclude` and acquire in `whole`, for the next two.
  Bytes whole_;
  std::exception_ptr failure_;
  // The protocol's loop only.
  Source* source_;
  const Delay stall_limit_;
  ext::Notify reader_;
};

}  // namespace weft::http
