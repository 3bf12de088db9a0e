#pragma once

#include <memory>

#include <weft/task.hpp>

namespace weft::cluster {

namespace detail {
class Provider;
}

/// An actor, a flow or a consumer that serves a name, for as long as this object lives. Any thread may own
/// it. One that is empty or has been moved from counts as ended.
class [[nodiscard]] Exposure {
 public:
  Exposure() = default;
  explicit Exposure(std::shared_ptr<detail::Provider> provider);
  Exposure(Exposure&&) noexcept = default;
  Exposure& operator=(Exposure other) noexcept;

  /// `close`, shielded, for two leases at most. Messages that are left then become dead letters.
  ~Exposure();

  /// Takes no new work, and waits until what is on its way has reached the mailbox and every ask is answered.
  /// Without a broker it waits a lease for the senders. The runs of a flow are cancelled. If the caller is
  /// cancelled, closing goes on.
  void close() const;

  /// Waits until it has ended: by `close`, with its actor, or with its node. Cancelling leaves it alone.
  void join() const;

 private:
  std::shared_ptr<detail::Provider> provider_;
  Task<> task_;
};

}  // namespace weft::cluster
