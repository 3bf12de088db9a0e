#pragma once

#include <weft/ext/list.hpp>

namespace weft::io {

/// A step that computes for up to about a millisecond, such as one step of a TLS handshake. A loop runs these
/// in order, and starts no more in a turn once they have taken 0.5 ms, so that many of them cannot hold up
/// its other work. `unlink` withdraws a queued step.
class BudgetedStep : public ext::Link<BudgetedStep> {
 public:
  /// Queues the step on the calling loop, unless it is queued. The loop must already have a reactor.
  void request() noexcept;

  /// It must not wait.
  virtual void run() noexcept = 0;

 protected:
  ~BudgetedStep() = default;
};

}  // namespace weft::io
