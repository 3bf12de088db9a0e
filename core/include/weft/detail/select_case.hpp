#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include <weft/detail/channel_core.hpp>
#include <weft/detail/channel_item.hpp>
#include <weft/time.hpp>

namespace weft::detail {

/// One way for a `select` to end.
struct Choice : WaitEntry {
  enum class Kind : std::uint8_t { off, receive, send, timeout, deadline, otherwise };

  void aim(Kind operation, ChannelCore& target, void* item_or_room) noexcept {
    kind = operation;
    channel = &target;
    item = item_or_room;
  }

  Kind kind = Kind::off;
  ChannelCore* channel = nullptr;
  Delay delay{std::chrono::nanoseconds(0)};
  TimePoint deadline = never;
};

/// Carries out exactly one of the choices, and returns it. It reorders `choices`, and uses `scratch`, which
/// is as long.
Choice& choose(std::span<Choice*> choices, std::span<ChannelCore*> scratch);

/// A choice and its handler. `Self::finish` calls the handler.
template <class Self, class F>
class [[nodiscard]] Case : public Choice {
 public:
  /// The case takes part only if `condition` holds.
  Self&& when(bool condition) && noexcept {
    if (!condition) kind = Kind::off;
    return static_cast<Self&&>(*this);
  }

 protected:
  // NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): the cases below are all that derive from it
  explicit Case(F&& handler) : handler_(std::move(handler)) {}

  F handler_;
};

template <class T, class F>
class [[nodiscard]] ReceiveCase : public Case<ReceiveCase<T, F>, F> {
  static_assert(std::is_invocable_v<F&, std::optional<T>>,
                "the handler of on_receive takes a std::optional, which is empty if the channel is closed");

 public:
  ReceiveCase(ChannelCore& source, F&& handler) : Case<ReceiveCase, F>(std::move(handler)) {
    this->aim(Choice::Kind::receive, source, arrival_.room());
  }
  auto finish() { return this->handler_(arrival_.unpack(this->outcome == Outcome::done)); }

 private:
  Arrival<T> arrival_;
};

/// `Offer` is what `pack_offer` returns.
template <class Offer, class F>
class [[nodiscard]] SendCase : public Case<SendCase<Offer, F>, F> {
  static_assert(std::is_invocable_v<F&, bool>,
                "the handler of on_send takes a bool, which is false if the channel is closed");

 public:
  SendCase(ChannelCore& target, Offer&& offer, F&& handler)
      : Case<SendCase, F>(std::move(handler)), offer_(std::move(offer)) {
    this->aim(Choice::Kind::send, target, std::addressof(offer_));
  }
  auto finish() { return this->handler_(this->outcome == Outcome::done); }

 private:
  Offer offer_;
};

template <class T, class U, class F>
auto send_case(ChannelCore& target, U&& item, F&& handler) {
  using Offer = decltype(pack_offer<T>(std::forward<U>(item)));
  return SendCase<Offer, F>(target, pack_offer<T>(std::forward<U>(item)), std::forward<F>(handler));
}

/// What happens if no channel is ready.
template <class F>
class [[nodiscard]] IdleCase : public Case<IdleCase<F>, F> {
 public:
  explicit IdleCase(F&& handler) : Case<IdleCase, F>(std::move(handler)) {
    this->kind = Choice::Kind::otherwise;
  }
  IdleCase(F&& handler, Delay limit) : IdleCase(std::move(handler)) {
    this->kind = Choice::Kind::timeout;
    this->delay = limit;
  }
  IdleCase(F&& handler, TimePoint limit) : IdleCase(std::move(handler)) {
    this->kind = Choice::Kind::deadline;
    this->deadline = limit;
  }
  auto finish() { return this->handler_(); }
};

template <class Result, class First, class... Rest>
Result finish_chosen(const Choice& chosen, First& first, Rest&... rest) {
  if constexpr (sizeof...(rest) > 0) {
    if (&chosen != &first) return finish_chosen<Result>(chosen, rest...);
  }
  return first.finish();
}

}  // namespace weft::detail
