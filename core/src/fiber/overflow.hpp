#pragma once

#include <cstddef>
#include <memory>

namespace weft::detail {

/// While it lives, a fiber of the calling thread that runs into its guard prints its task's name and aborts.
/// Any other fault goes to the handler that was there before.
class OverflowReport {
 public:
  OverflowReport();
  OverflowReport(const OverflowReport&) = delete;
  OverflowReport& operator=(const OverflowReport&) = delete;
  ~OverflowReport();

 private:
  struct SignalStack;
  std::unique_ptr<SignalStack> stack_;  ///< Null if the thread had one already.
};

}  // namespace weft::detail
