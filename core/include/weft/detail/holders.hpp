#pragma once

#include <weft/detail/caller.hpp>

namespace weft::ext {
class Parties;
}

namespace weft::detail {

/// The callers that hold a lock, so that a caller can be kept from waiting for itself. It may forget a
/// holder, but never lists one that has unlocked. It allocates only for a third holder. The lock's own
/// internal lock guards it.
class Holders {
 public:
  Holders() = default;
  Holders(const Holders&) = delete;
  Holders& operator=(const Holders&) = delete;
  ~Holders() { clear(); }

  /// For a lock that has one holder at most.
  void set_only(Caller caller) noexcept { first_ = caller; }

  void add(Caller caller) noexcept {
    if (first_ && second_) return add_other(caller);
    (first_ ? second_ : first_) = caller;
  }

  /// If `caller` is no holder, it unlocks on behalf of one that is unknown, so all holders are forgotten.
  void remove(Caller caller) noexcept {
    if (first_ != caller && second_ != caller) return remove_other(caller);
    (first_ == caller ? first_ : second_) = {};
  }

  bool contains(Caller caller) const noexcept;
  bool many() const noexcept;
  void add_to(ext::Parties& parties) const noexcept;

 private:
  struct Counts;

  void add_other(Caller caller) noexcept;
  void remove_other(Caller caller) noexcept;
  void clear() noexcept;

  Caller first_;
  Caller second_;
  Counts* others_ = nullptr;  ///< Owned.
};

}  // namespace weft::detail
