#pragma once

#include <cstddef>
#include <cstdint>

#include <weft/ext/run_context.hpp>

namespace weft::detail {

/// Tells a task, a callback, a handler or a plain thread from all others, so that a primitive can notice one
/// that is about to wait for itself. An address would not do, because those of stacks and threads come again.
class Caller {
 public:
  /// Nobody.
  Caller() = default;

  static Caller current() noexcept {
    const ext::RunContext* run_context = local.run_context;
    if (run_context == nullptr || run_context->serial_ == 0) [[unlikely]]
      return enrol();
    return {run_context->work(), run_context->serial_};
  }

  explicit operator bool() const noexcept { return serial_ != 0; }
  bool operator==(const Caller&) const = default;
  friend std::size_t hash_value(const Caller& caller) noexcept { return caller.serial_; }

 private:
  friend class WaitGraph;

  Caller(const ext::Work& work, std::uint32_t serial) noexcept : work_(&work), serial_(serial) {}

  static Caller enrol() noexcept;

  const ext::Work* work_ = nullptr;  ///< One run context may be lent to several.
  std::uint32_t serial_ = 0;
};

}  // namespace weft::detail
