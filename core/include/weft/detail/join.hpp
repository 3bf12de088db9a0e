#pragma once

#include <utility>

#include <weft/ext/loop.hpp>
#include <weft/ext/owner.hpp>

namespace weft::detail {

/// Lets a task find out who cannot go on until it has ended. Other loops read `loop` alone.
struct Join {
  ext::Loop* loop = ext::current_loop();
  ext::Work* work = nullptr;  ///< Set, with `owner`, for the length of the wait.
  ext::Owner* owner = nullptr;
};

/// Marks the caller, for a block, as waiting for every future whose listener points at `join`.
class Joining {
 public:
  explicit Joining(Join& join) noexcept {
    const ext::Strand* const strand = ext::Strand::current();
    if (strand == nullptr || strand->owner() == nullptr || join.work != nullptr) return;
    join_ = &join;
    join.work = &strand->work();
    join.owner = strand->owner();
    join.owner->joins_changed(*join.work, true);
  }
  Joining(const Joining&) = delete;
  Joining& operator=(const Joining&) = delete;
  ~Joining() {
    if (join_ == nullptr) return;
    join_->owner->joins_changed(*std::exchange(join_->work, nullptr), false);
  }

 private:
  Join* join_ = nullptr;
};

}  // namespace weft::detail
