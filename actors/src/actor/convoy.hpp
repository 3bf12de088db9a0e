// Asks of one hot actor from several loops.
//
// Left alone, the loops would fight over the mailbox's cache line for every message, and half the replies
// would cross threads: two loops would be slower than one. But an asker waits anyway, so it cannot tell when
// its message went in. Once a loop has met contention at an actor, its askers therefore travel together.
// Their messages gather until the fibers that were ready have run, and go in under one lock. The actor is
// then mostly idle, so it runs on this loop, and the replies stay here too.
#pragma once

#include <cstdint>

#include <weft/actor/detail/letter.hpp>

namespace weft::actor_detail {

/// One for each loop, which alone touches it.
class Convoy : ext::Runnable {
 public:
  Convoy() noexcept : Runnable(&arrive) {}

  /// False, with the message untouched, if it must go alone.
  bool join(Cell& cell, const Draft& draft);

  /// Lets the gathered messages in now, for an asker that gives up and might send another.
  void depart() noexcept;

 private:
  static void arrive(Runnable& self) noexcept;

  ext::Ref<Cell> target_;
  Chain letters_;
  std::int32_t size_ = 0;
  bool queued_ = false;
};

}  // namespace weft::actor_detail
