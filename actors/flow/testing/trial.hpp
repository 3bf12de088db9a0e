#pragma once

#include <mutex>
#include <string>
#include <thread>

#include <weft/ext/function_ref.hpp>
#include <weft/testing/stream_rules.hpp>

namespace weft::testing::detail {

/// One run of one check. The code under test may break a rule on any thread, so that is noted here and thrown
/// by the check.
class Trial {
 public:
  explicit Trial(const RuleOptions& options) noexcept : options_(options) {}

  /// Keeps the first fault. Any thread.
  void note(const std::string& fault);

  /// Throws the fault that was noted, or else `fault` unless `holds`.
  void require(bool holds, const std::string& fault);

  /// Waits for `condition`, and throws `fault` if patience runs out.
  void await(ext::FunctionRef<bool()> condition, const std::string& fault);

  /// Gives what must not happen the time to happen.
  void settle();

  /// Throws `fault` if `call` outlasts all patience.
  void require_prompt(ext::FunctionRef<void()> call, const std::string& fault);

  /// Throws `fault` unless `call` throws `std::invalid_argument`.
  void require_refusal(ext::FunctionRef<void()> call, const std::string& fault);

 private:
  const RuleOptions options_;
  std::mutex mutex_;
  std::string fault_;  ///< Under `mutex_`.
};

/// Notices calls that overlap from two threads, and measures how deeply they nest on one. Any thread.
class CallWatch {
 public:
  /// Calls `call`. False if another thread was in here.
  bool pass(ext::FunctionRef<void()> call);
  bool caller_is_inside();
  int deepest();

 private:
  std::mutex mutex_;  ///< Guards all that follows.
  std::thread::id thread_;
  int depth_ = 0;
  int deepest_ = 0;
};

}  // namespace weft::testing::detail
