#pragma once

#include <cstddef>
#include <cstdint>

#include <weft/ext/run_context.hpp>

namespace weft::detail {

/// The identity of a task, a callback, a handler or a plain thread. With it, a primitive can notice a caller
/// that is about to wait for itself. An address alone would not do, because stacks and threads are reused.
class Caller {
 public:
  /// Nobody.
  Caller() = default;

  static Caller current() noexcept {
    const ext::RunContext* run_context = local.run_context;
    if (run_context == nullptr || run_context->serial_ == 0) [[unlikely]]
      return assign_serial();
    return {run_context->work(), run_context->serial_};
  }

  explicit operator bool() const noexcept { return serial_ != 0; }
  bool operator==(const Caller&) const = default;
  friend std::size_t hash_value(const Caller& caller) noexcept { return caller.serial_; }

 private:
  friend class WaitGraph;

  Caller(const ext::Work& work, std::uint32_t serial) noexcept : work_(&work), serial_(serial) {}

  static Caller assign_serial() noexcept;

  const ext::Work* work_ = nullptr;  ///< One run context can stand for several. See `ScopedWork`.
  std::uint32_t serial_ = 0;
};

}  // namespace weft::detail
