#include "trial.hpp"

#include <algorithm>

#include <weft/ext/at_exit.hpp>
#include <weft/task.hpp>

namespace weft::testing::detail {

void Trial::note(const std::string& fault) {
  const std::lock_guard lock(mutex_);
  if (fault_.empty()) fault_ = fault;
}

void Trial::require(bool holds, const std::string& fault) {
  if (!holds) note(fault);
  const std::lock_guard lock(mutex_);
  if (!fault_.empty()) throw RuleBroken(fault_);
}

void Trial::await(ext::FunctionRef<bool()> condition, const std::string& fault) {
  const TimePoint deadline = options_.patience.from_now();
  for (std::chrono::microseconds pause(100); !condition(); pause += pause / 2) {
    require(now() < deadline, fault);
    sleep_for(pause);
  }
  require(true, {});
}

void Trial::settle() {
  sleep_for(options_.quiet);
  require(true, {});
}

void Trial::require_prompt(ext::FunctionRef<void()> call, const std::string& fault) {
  const TimePoint deadline = options_.patience.from_now();
  call();
  require(now() < deadline, fault);
}

void Trial::require_refusal(ext::FunctionRef<void()> call, const std::string& fault) {
  try {
    call();
  } catch (const std::invalid_argument&) {
    return;
  }
  require(false, fault);
}

bool CallWatch::pass(ext::FunctionRef<void()> call) {
  std::unique_lock lock(mutex_);
  const bool alone = depth_ == 0 || thread_ == std::this_thread::get_id();
  thread_ = std::this_thread::get_id();
  deepest_ = std::max(deepest_, ++depth_);
  lock.unlock();
  const ext::AtExit leaving([this] {
    const std::lock_guard relock(mutex_);
    --depth_;
  });
  call();
  return alone;
}

bool CallWatch::caller_is_inside() {
  const std::lock_guard lock(mutex_);
  return depth_ != 0 && thread_ == std::this_thread::get_id();
}

int CallWatch::deepest() {
  const std::lock_guard lock(mutex_);
  return deepest_;
}

}  // namespace weft::testing::detail
