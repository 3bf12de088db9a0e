// Sections 1 and 3. Rules 3.10, 3.11 and 3.14 only permit, 3.1 binds the subscriber, and 3.15 and 3.16 are
// `noexcept`.
#include <algorithm>
#include <array>
#include <limits>

#include <weft/runtime.hpp>
#include <weft/scope.hpp>

#include "probe.hpp"

namespace weft::testing::detail {

namespace {

constexpr std::int64_t all = Subscription::unbounded;

/// Longer than what an operator reads ahead.
constexpr std::int64_t many = 2000;

/// What a check is given: a publisher of `count` items.
struct Case {
  Probe subscribe(Habits habits = {}) const { return {trial, publisher, habits}; }

  std::shared_ptr<Trial> trial;
  AnyPublisher publisher;
  std::int64_t count;
};

void no_more_than_requested(const Case& given) {
  const Probe probe = given.subscribe();
  for (std::int64_t step = 1; probe.items() < given.count; ++step) {
    given.trial->settle();
    const std::int64_t due = std::min(probe.items() + step, given.count);
    probe.request(step);
    probe.await_items(due);
  }
}

void completes(const Case& given) {
  given.subscribe({.request_at_first = given.count + 1}).await_completion(given.count);
}

void from_each_loop(ext::FunctionRef<void()> call) {
  scope([&](Scope& callers) {
    for (std::size_t loop = 0; loop < this_loop::count(); ++loop) callers.spawn_on(loop, call);
  });
}

void signals_serially(const Case& given) {
  const Probe probe = given.subscribe();
  from_each_loop([&] {
    for (std::int64_t request = 0; request <= given.count; ++request) probe.request(1);
  });
  probe.await_completion(given.count);
}

void fails(const Case& given) {
  const Probe probe = given.subscribe({.request_at_first = all});
  given.trial->require(probe.await_end() != nullptr, "a failure was signalled as on_complete (rule 1.4)");
  given.trial->settle();
}

void end_cancels(const Case& given) {
  const Probe probe = given.subscribe({.request_at_first = all});
  probe.await_completion(given.count);
  given.trial->await([&] { return probe.released(); }, "the subscriber was kept after the end (rule 1.6)");
}

void silent_after_end(const Case& given) {
  const Probe probe = given.subscribe({.request_at_first = all});
  probe.await_completion(given.count);
  probe.request(1);
  probe.request(-1);
  given.trial->settle();
}

void stops_after_cancel(const Case& given) {
  const Probe probe = given.subscribe({.request_at_first = 1, .request_on_item = 1, .cancel_at_item = 1});
  probe.await_items(1);
  given.trial->settle();
  given.trial->require(probe.items() <= 2, "on_next went on after cancel (rule 1.8)");
}

void subscribes_first(const Case& given) {
  given.trial->require_refusal([&] { given.publisher(nullptr); },
                               "subscribe did not refuse a null subscriber (rule 1.9)");
  completes(given);
}

/// A publisher may turn a subscriber down, or give it other items, but must follow the protocol.
void takes_one_after_another(const Case& given) {
  completes(given);
  given.subscribe({.request_at_first = all}).await_end();
}

void takes_several_at_once(const Case& given) {
  const std::array<Probe, 3> probes{given.subscribe(), given.subscribe(), given.subscribe()};
  for (const Probe& probe : probes) probe.request(all);
  for (const Probe& probe : probes) probe.await_end();
}

void requests_from_signals(const Case& given) {
  given.subscribe({.request_at_first = 1, .request_on_item = 1}).await_completion(given.count);
}

void bounds_recursion(const Case& given) {
  const Probe probe = given.subscribe({.request_at_first = 1, .request_on_item = 1});
  probe.await_completion(given.count);
  given.trial->require(probe.recursion() == 1, "request called on_next from inside on_next (rule 3.3)");
}

void request_returns(const Case& given) {
  const Probe probe = given.subscribe();
  given.trial->require_prompt([&] { probe.request(1); }, "request did not return promptly (rule 3.4)");
}

void cancel_returns(const Case& given) {
  const Probe probe = given.subscribe({.request_at_first = 1});
  given.trial->require_prompt([&] { from_each_loop([&] { probe.cancel(); }); },
                              "cancel did not return promptly (rule 3.5)");
  given.trial->settle();
}

void require_silence(const Case& given, const Probe& probe, const std::string& fault) {
  given.trial->settle();
  given.trial->require(probe.items() == 0 && !probe.ended(), fault);
}

void ignores_request_after_cancel(const Case& given) {
  const Probe probe = given.subscribe();
  probe.cancel();
  probe.request(all);
  probe.request(-1);
  require_silence(given, probe, "a request after cancel caused a signal (rule 3.6)");
}

void ignores_second_cancel(const Case& given) {
  const Probe probe = given.subscribe();
  probe.cancel();
  probe.cancel();
  require_silence(given, probe, "cancel caused a signal (rule 3.7)");
}

void adds_requests(const Case& given) {
  const Probe probe = given.subscribe();
  for (const std::int64_t count : {1, 2, 3}) probe.request(count);
  probe.await_items(std::min<std::int64_t>(given.count, 6));
  given.trial->settle();
}

bool is_invalid_argument(const std::exception_ptr& error) {
  try {
    if (error) std::rethrow_exception(error);
    return false;
  } catch (const std::exception& thrown) {
    return dynamic_cast<const std::invalid_argument*>(&thrown) != nullptr;
  }
}

void refuses_bad_requests(const Case& given, std::int64_t count) {
  const Probe probe = given.subscribe();
  probe.request(count);
  const std::string fault =
      "request(" + std::to_string(count) + ") did not give std::invalid_argument (rule 3.9)";
  given.trial->await([&] { return probe.ended(); }, fault);
  given.trial->require(is_invalid_argument(probe.await_end()), fault);
}

void stops_with_demand_left(const Case& given) {
  const Probe probe = given.subscribe({.request_at_first = all, .cancel_at_item = 1});
  probe.await_items(1);
  given.trial->settle();
  given.trial->require(given.count < many || probe.items() < many,
                       "cancel did not stop the stream (rule 3.12)");
}

void releases_after_cancel(const Case& given) {
  const Probe probe = given.subscribe({.request_at_first = 1});
  probe.await_items(1);
  probe.cancel();
  given.trial->await([&] { return probe.released(); }, "the subscriber was kept after cancel (rule 3.13)");
}

void saturates(const Case& given) {
  given.subscribe({.request_at_first = all - 1, .request_on_item = all}).await_completion(given.count);
}

struct Entry {
  const char* name;
  std::int64_t count;
  void (*check)(const Case&);
};

constexpr auto entries = std::to_array<Entry>({
    {"rule_1_01_no_more_items_than_were_requested", 6, no_more_than_requested},
    {"rule_1_02_fewer_items_than_were_requested_may_come", 3, completes},
    {"rule_1_03_signals_are_serial", 100, signals_serially},
    {"rule_1_05_a_finite_stream_completes", many, completes},
    {"rule_1_05_an_empty_stream_completes", 0, completes},
    {"rule_1_06_the_last_signal_ends_the_subscription", 3, end_cancels},
    {"rule_1_07_nothing_follows_the_last_signal", 1, silent_after_end},
    {"rule_1_08_signals_stop_after_cancel", 100, stops_after_cancel},
    {"rule_1_09_on_subscribe_comes_first", 0, subscribes_first},
    {"rule_1_10_subscribe_may_be_called_again", 3, takes_one_after_another},
    {"rule_1_11_subscribers_may_overlap", 3, takes_several_at_once},
    {"rule_3_02_signals_may_request", 5, requests_from_signals},
    {"rule_3_03_request_does_not_recurse", 100, bounds_recursion},
    {"rule_3_04_request_returns_promptly", 3, request_returns},
    {"rule_3_05_cancel_returns_promptly_on_any_thread", 3, cancel_returns},
    {"rule_3_06_request_after_cancel_does_nothing", 3, ignores_request_after_cancel},
    {"rule_3_07_cancel_after_cancel_does_nothing", 3, ignores_second_cancel},
    {"rule_3_08_requests_add_up", 10, adds_requests},
    {"rule_3_09_a_request_of_zero_is_an_error", 3, [](const Case& given) { refuses_bad_requests(given, 0); }},
    {"rule_3_09_a_negative_request_is_an_error", 3,
     [](const Case& given) { refuses_bad_requests(given, std::numeric_limits<std::int64_t>::min()); }},
    {"rule_3_12_cancel_stops_a_stream_with_demand_left", many, stops_with_demand_left},
    {"rule_3_13_cancel_releases_the_subscriber", 3, releases_after_cancel},
    {"rule_3_17_demand_saturates", 5, saturates},
});

}  // namespace

std::vector<Rule> publisher_rules(const std::function<AnyPublisher(std::int64_t)>& make,
                                  const std::function<AnyPublisher()>& make_failing,
                                  const RuleOptions& options) {
  if (options.max_items < 1) throw std::invalid_argument("the rules need a max_items of at least 1");
  std::vector<Rule> rules;
  for (const Entry& entry : entries) {
    const std::int64_t count = std::min(entry.count, options.max_items);
    rules.push_back(
        {entry.name, [=] { entry.check({std::make_shared<Trial>(options), make(count), count}); }});
  }
  if (make_failing) {
    rules.push_back({"rule_1_04_a_failure_is_signalled",
                     [=] { fails({std::make_shared<Trial>(options), make_failing(), 0}); }});
  }
  return rules;
}

}  // namespace weft::testing::detail
