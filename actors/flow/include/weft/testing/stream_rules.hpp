// The rules of Reactive Streams 1.0.4 as checks, for any publisher or subscriber and any test framework:
//
//     for (const auto& rule : weft::testing::publisher_rules(make_publisher)) weft::run(rule.check);
//
// A check must run on a loop. In a simulation it costs no real time.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/flow/protocol.hpp>
#include <weft/time.hpp>

namespace weft::testing {

/// What a check throws. The text says what happened, and which rule forbids it.
struct RuleBroken : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Rule {
  /// Such as "rule_3_08_requests_add_up".
  std::string name;
  std::function<void()> check;
};

struct RuleOptions {
  /// The longest stream that the publisher can make, at least 1. Rules use no more, and 2,000 at most.
  std::int64_t max_items = Subscription::unbounded;
  /// How long a signal that is due may take.
  Delay patience = std::chrono::seconds(5);
  /// How long to watch for a signal that must not come.
  Delay quiet = std::chrono::milliseconds(20);
};

namespace detail {

/// A subscriber, and a publisher, with the type of the item erased.
using AnySubscriber = std::shared_ptr<Subscriber<std::int64_t>>;
using AnyPublisher = std::function<void(AnySubscriber)>;

/// Passes signals on, with `convert(item)` in place of each item.
template <class From, class To, class Convert>
class Converter final : public Subscriber<From> {
 public:
  Converter(std::shared_ptr<Subscriber<To>> target, Convert convert)
      : target_(std::move(target)), convert_(std::move(convert)) {}

  void on_subscribe(std::shared_ptr<Subscription> subscription) override {
    target_->on_subscribe(std::move(subscription));
  }
  void on_next(From item) override { target_->on_next(convert_(item)); }
  void on_error(std::exception_ptr error) override { target_->on_error(std::move(error)); }
  void on_complete() override { target_->on_complete(); }

 private:
  std::shared_ptr<Subscriber<To>> target_;
  Convert convert_;
};

template <class T>
AnyPublisher erase(std::shared_ptr<Publisher<T>> publisher) {
  return [publisher = std::move(publisher)](AnySubscriber subscriber) {
    const auto zero = [](const T&) { return std::int64_t{0}; };
    using Erasing = Converter<T, std::int64_t, decltype(zero)>;
    publisher->subscribe(subscriber ? std::make_shared<Erasing>(std::move(subscriber), zero) : nullptr);
  };
}

std::vector<Rule> publisher_rules(const std::function<AnyPublisher(std::int64_t)>& make,
                                  const std::function<AnyPublisher()>& make_failing,
                                  const RuleOptions& options);
std::vector<Rule> subscriber_rules(const std::function<AnySubscriber()>& make, const RuleOptions& options);

}  // namespace detail

/// The rules for a publisher and its subscriptions. `make(count)` returns a `std::shared_ptr` to a publisher
/// of exactly `count` items, and `make_failing()` one to a publisher that fails; pass `nullptr` if there is
/// none.
template <class Make, class MakeFailing = std::nullptr_t>
std::vector<Rule> publisher_rules(Make make, MakeFailing make_failing = nullptr,
                                  const RuleOptions& options = {}) {
  using T = typename std::invoke_result_t<const Make&, std::int64_t>::element_type::Item;
  std::function<detail::AnyPublisher()> failing;
  if constexpr (!std::is_null_pointer_v<MakeFailing>)
    failing = [=] { return detail::erase<T>(make_failing()); };
  return detail::publisher_rules([=](std::int64_t count) { return detail::erase<T>(make(count)); }, failing,
                                 options);
}

/// The rules for a subscriber. `make()` returns a `std::shared_ptr` to a new one, and `make_item(number)` an
/// item.
template <class Make, class MakeItem>
std::vector<Rule> subscriber_rules(Make make, MakeItem make_item, const RuleOptions& options = {}) {
  using T = typename std::invoke_result_t<const Make&>::element_type::Item;
  using Erasing = detail::Converter<std::int64_t, T, MakeItem>;
  return detail::subscriber_rules([=] { return std::make_shared<Erasing>(make(), make_item); }, options);
}

}  // namespace weft::testing
