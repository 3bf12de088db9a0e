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
  const ext::Strand* strand = nullptr;  ///< Set for the length of the wait, whether it has an owner or not.
  bool shielded = false;                ///< Cancelling `strand` does not end the wait.
};

/// Marks the caller, for a block, as waiting for every future whose listener points at `join`.
class Joining {
 public:
  explicit Joining(Join& join) noexcept : join_(join) {
    const ext::Strand* const strand = ext::Strand::current();
    join.strand = strand;
    if (strand == nullptr || strand->owner() == nullptr || join.work != nullptr) return;
    told_owner_ = true;
    join.work = &strand->work();
    join.owner = strand->owner();
    join.owner->joins_changed(*join.work, true);
  }
  Joining(const Joining&) = delete;
  Joining& operator=(const Joining&) = delete;
  ~Joining() {
    join_.strand = nullptr;
    if (told_owner_) join_.owner->joins_changed(*std::exchange(join_.work, nullptr), false);
  }

 private:
  Join& join_;
  bool told_owner_ = false;
};

}  // namespace weft::detail
