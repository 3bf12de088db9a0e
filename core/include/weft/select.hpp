// Waiting on several channels at once:
//
//     weft::select(weft::on_receive(jobs, [&](std::optional<Job> job) { ... }),
//                  weft::on_send(results, std::move(result), [&](bool sent) { ... }).when(have_result),
//                  weft::on_timeout(1s, [&] { ... }));
//
// A case borrows its channel and its item, so make it in the call to `select`.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/channel.hpp>
#include <weft/detail/select_case.hpp>

namespace weft {

/// Receives, and calls `handler(std::optional<T>)`. A channel that is closed and drained is ready, with no
/// item.
template <class T, class F>
auto on_receive(const Channel<T>& channel, F handler) {
  return detail::ReceiveCase<T, F>(channel.core(), std::move(handler));
}

/// Sends, and calls `handler(true)`. A closed channel is ready, with false. `item` is untouched unless it is
/// sent.
template <class T, class F>
auto on_send(const Channel<T>& channel, std::type_identity_t<T>&& item, F handler) {
  return detail::send_case<T>(channel.core(), std::move(item), std::move(handler));
}

template <class T, class F>
auto on_send(const Channel<T>& channel, const std::type_identity_t<T>& item, F handler) {
  return detail::send_case<T>(channel.core(), item, std::move(handler));
}

/// Calls `handler()` if no channel becomes ready within `limit`. Of several limits, the earliest applies.
template <class F>
auto on_timeout(Delay limit, F handler) {
  return detail::IdleCase<F>(std::move(handler), limit);
}

template <class F>
auto on_deadline(TimePoint deadline, F handler) {
  return detail::IdleCase<F>(std::move(handler), deadline);
}

/// Calls `handler()` if no channel is ready now. With this case, `select` never waits.
template <class F>
auto otherwise(F handler) {
  return detail::IdleCase<F>(std::move(handler));
}

/// Waits until a case is ready, carries out that one alone, and returns what its handler returns. Each of
/// several ready channels has the same chance, and any of them wins over a time limit. The handler runs in
/// the caller, and may wait. If the wait throws `Cancelled`, no case has taken effect. Throws
/// `std::logic_error` if `when` has turned every case off. Any thread.
template <class... Cases>
  requires(sizeof...(Cases) > 0 && (std::is_base_of_v<detail::Choice, Cases> && ...))
auto select(Cases&&... cases) {
  static_assert(
      requires { typename std::common_type_t<decltype(cases.finish())...>; },
      "the handlers of a select must return a common type");
  std::array<detail::Choice*, sizeof...(Cases)> choices{&cases...};
  std::array<detail::ChannelCore*, sizeof...(Cases)> scratch;
  return detail::finish_chosen<std::common_type_t<decltype(cases.finish())...>>(
      detail::choose(choices, scratch), cases...);
}

template <class T>
struct Received {
  std::size_t index;      ///< Of the channel.
  std::optional<T> item;  ///< Empty if that channel is closed and drained.
};

/// `select` with an `on_receive` for each channel, when their number is known only at run time.
template <class T>
Received<T> receive_any(const std::vector<Channel<T>>& channels) {
  detail::Arrival<T> arrival;
  std::vector<detail::Choice> cases(channels.size());
  std::vector<detail::Choice*> choices(channels.size());
  std::vector<detail::ChannelCore*> scratch(channels.size());
  for (std::size_t i = 0; i < channels.size(); ++i) {
    cases[i].aim(detail::Choice::Kind::receive, channels[i].core(), arrival.room());
    choices[i] = &cases[i];
  }
  const detail::Choice& chosen = detail::choose(choices, scratch);
  return {static_cast<std::size_t>(&chosen - cases.data()),
          arrival.unpack(chosen.outcome == detail::Outcome::done)};
}

}  // namespace weft
