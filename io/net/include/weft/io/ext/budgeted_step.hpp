#pragma once

#include <weft/ext/list.hpp>

namespace weft::io {

/// A step that computes for up to a millisecond or so, as one of a handshake does. A loop runs only a few in
/// each turn, in order, so that a crowd of them cannot hold up its other work. `unlink` withdraws it.
class BudgetedStep : public ext::Link<BudgetedStep> {
 public:
  /// Queues it on the calling loop, which has a reactor, unless it is queued.
  void request() noexcept;

  /// It neither waits nor runs users' code.
  virtual void run() noexcept = 0;

 protected:
  ~BudgetedStep() = default;
};

}  // namespace weft::io
