#pragma once

#include <weft/ext/function_ref.hpp>
#include <weft/ext/run_context.hpp>

namespace weft::detail {
class Activity;
}

namespace weft::ext {

/// What tasks and callbacks belong to: an actor, a request, or else their loop. They are its *children*, and
/// so is whatever they start. An owner costs one null pointer until it has a child. While it has one, only
/// that child's loop may touch the owner.
class Owner : public Work {
 public:
  Owner(const Owner&) = delete;
  Owner& operator=(const Owner&) = delete;

  bool has_children() const noexcept { return children_ != nullptr; }

  /// Cancels the present children and waits, shielded, until they have ended. Children that start meanwhile
  /// are left alone, so that cleanup can use tasks and timers. A child must not call it, and only one caller
  /// may at a time.
  void cancel_children() noexcept;

  /// Cancels children until none is left, as must be the case when the owner is destroyed.
  void close() noexcept {
    while (has_children()) cancel_children();
  }

  /// The same address for all owners of one class, by which that class tells its own. Null by default.
  virtual const void* class_tag() const noexcept { return nullptr; }

 protected:
  Owner() = default;
  ~Owner() = default;

  /// Called when the last child has ended. It must not wait.
  virtual void on_children_ended() noexcept {}

 private:
  friend class detail::Activity;
  friend class detail::DumpBuilder;
  struct Children;

  void each_child(FunctionRef<void(const detail::Activity&)> visit) const;
  void add(detail::Activity& child);
  void remove(detail::Activity& child) noexcept;
  void forget_children() noexcept;

  Children* children_ = nullptr;
};

}  // namespace weft::ext
