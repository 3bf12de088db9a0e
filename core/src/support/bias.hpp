#pragma once

namespace weft::detail {

/// Asks the kernel for the fence that biased locks need. Without it they stay plain. It is quickest before
/// the process has other threads.
void prepare_biased_locks() noexcept;

/// While it lives, biased locks may favour the calling thread.
class BiasSeat {
 public:
  BiasSeat() noexcept;
  BiasSeat(const BiasSeat&) = delete;
  BiasSeat& operator=(const BiasSeat&) = delete;
  ~BiasSeat();
};

}  // namespace weft::detail
