#pragma once

#include <atomic>
#include <optional>

#include <weft/http/body.hpp>
#include <weft/time.hpp>

#include "net/resident.hpp"

namespace weft::http {

/// A streamed request body, between the protocol that receives it and the one run of `Request::body_stream`.
/// It queues nothing: bytes stay with the protocol until the reader takes them, and taking is the demand on
/// which the protocol opens its window. Copies of the request keep it alive, on any thread.
class Inflow final : public io::Resident {
 public:
  /// The protocol's side. It is called on its own loop, and never waits.
  class Source {
   public:
    /// What has arrived, which may be empty, or nothing at the end of the body. Throws `Error` if the body is
    /// malformed or cut short. Its first call is the time for "100 Continue".
    virtual std::optional<Bytes> take() = 0;

   protected:
    ~Source() = default;
  };

  /// The protocol's loop only. A reader that gets nothing for `stall_limit` fails with 408.
  static ext::Ref<Inflow> open(Source& source, Delay stall_limit);

  /// `take` may have something new to say. The protocol's loop only.
  void notify() noexcept { wake_all(reader_); }

  /// The request is over, and the source is never called again. The protocol's loop only.
  void detach() noexcept;

  /// Any thread.
  BodyFlow flow();

 private:
  Inflow(Source& source, Delay stall_limit);

  std::optional<Bytes> read();

  io::Descriptor* descriptor() noexcept override { return nullptr; }
  void on_dropped() noexcept override {}

  std::atomic<bool> claimed_{false};  ///< Any thread. It publishes nothing, so it is relaxed.
  // The protocol's loop only.
  Source* source_;
  const Delay stall_limit_;
  Sleepers reader_;
};

}  // namespace weft::http
