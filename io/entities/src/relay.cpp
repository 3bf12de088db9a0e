#include "relay.hpp"

#include <algorithm>

#include <weft/cancel.hpp>
#include <weft/event.hpp>
#include <weft/map_concurrent.hpp>
#include <weft/timer.hpp>

#include "lines.hpp"

namespace weft::entities::detail {

using namespace std::chrono_literals;

namespace {

/// How many entities the relay or the reminders wait for at once.
constexpr std::size_t concurrency = 512;
/// How long one entity may hold up the others.
constexpr auto patience = 1s;

/// Waits for the event or the delay, and lets the runtime end meanwhile.
void doze(Event& event, Delay delay) {
  const Timer timer = set_timeout(delay, [&] { event.set(); });
  timer.unref();
  const auto cancelling = defer([&] { timer.cancel(); });
  event.wait();
  event.reset();
}

void doze(Delay delay) {
  Event none;
  doze(none, delay);
}

/// Calls `work` until it returns. After each exception it reports that, and pauses.
void until_done(const std::string& source, ext::FunctionRef<void()> work) {
  for (int failures = 0;; ++failures) {
    const TimePoint start = now();
    try {
      return work();
    } catch (const std::exception&) {
      report_error(source, std::current_exception());
    }
    constexpr auto longest = 10s;
    if (now() - start > longest) failures = 0;
    doze(backoff_after(failures + 3, longest));
  }
}

/// False if the entity has not confirmed in time.
bool try_request(ext::FunctionRef<void()> request) {
  try {
    with_timeout(patience, request);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

class Relay {
 public:
  Relay(Kind& kind, Event& wakes_added) noexcept
      : kind_(kind), log_(*kind.log()), wakes_added_(wakes_added) {}

  void run() {
    std::unique_ptr<store::Reader> reader = log_.read_outgoing(cursor_);
    for (;;) {
      if (rewind()) reader = log_.read_outgoing(cursor_);
      if (stuck_.size() >= most_stuck) {
        doze(100ms);
        continue;
      }
      const std::vector<store::Record> records = reader->next(stuck_.empty() ? never : TimePoint());
      if (records.empty()) {
        doze(50ms);
        continue;
      }
      relay(records);
      cursor_ = records.back().offset;
      store::Offset done = cursor_;
      std::set<Receiver> behind;
      for (const auto& [receiver, stuck] : stuck_) {
        done = std::min(done, stuck.after);
        behind.insert(behind.end(), receiver);
      }
      kind_.outbox().publish_progress(cursor_, std::move(behind));
      log_.set_relayed(done);
      if (done < cursor_) log_.set_relayed_out_of_order(offsets_with_no_stuck_receiver(records));
    }
  }

 private:
  static constexpr std::size_t most_stuck = 10'000;

  struct Stuck {
    store::Offset after;
    Task<> probe;  ///< It ends when the receiver answers.
  };

  void send(const Receiver& receiver, std::string request) const {
    const auto kind = kind_.host().find([&](const Kind& each) { return each.name() == receiver.first; });
    if (!kind) throw std::runtime_error("the host has not opened the kind " + receiver.first);
    kind->find(receiver.second).request(std::move(request));
  }

  void relay(const std::vector<store::Record>& records) {
    std::vector<store::Wake> wakes;
    for (const store::Record& record : records) {
      each_line(record, [&](std::uint64_t position, std::string_view verb, Fields& fields) {
        if (verb == "wake") wakes.push_back({fields.number<store::Time>(), position, record.key});
      });
    }
    if (!wakes.empty()) {
      log_.add_wakes(wakes);
      wakes_added_.set();
    }
    const std::map<Receiver, Batch> batches =
        batch_messages(kind_, records, [&](const Receiver& to) { return stuck_.contains(to); });
    map_concurrent(batches, concurrency, [this](const std::pair<const Receiver, Batch>& each) {
      const auto send_all = [&] {
        for (const std::string& request : each.second.requests) send(each.first, request);
      };
      if (try_request(send_all)) return;
      // It is sent the same again, so that it counts as free only once it has taken that.
      stuck_.emplace(
          each.first,
          Stuck{each.second.after, spawn([this, receiver = each.first, first = each.second.requests.front()] {
                  doze(10ms);
                  until_done("the messages for " + title_of(receiver.first, receiver.second),
                             [&] { send(receiver, first); });
                })});
    });
  }

  std::vector<store::Offset> offsets_with_no_stuck_receiver(const std::vector<store::Record>& records) const {
    std::vector<store::Offset> offsets;
    for (const store::Record& record : records) {
      bool relayed = true;
      each_line(record, [&](std::uint64_t /*position*/, std::string_view verb, Fields& fields) {
        if (verb == "send" && stuck_.contains({std::string(fields.word()), fields.quoted()})) relayed = false;
      });
      if (relayed) offsets.push_back(record.offset);
    }
    return offsets;
  }

  /// Goes back for the receivers that have answered. False if there are none.
  bool rewind() {
    return std::erase_if(stuck_, [this](const auto& each) {
             const bool free = each.second.probe.done();
             if (free) cursor_ = std::min(cursor_, each.second.after);
             return free;
           }) != 0;
  }

  Kind& kind_;
  store::Log& log_;
  Event& wakes_added_;
  store::Offset cursor_ = 0;
  std::map<Receiver, Stuck> stuck_;
};

void wake_entities(Kind& kind, Event& wakes_added) {
  store::Log& log = *kind.log();
  for (;;) {
    std::vector<store::Wake> due = log.first_wakes(concurrency);
    const store::Time time = kind.store().time();
    if (due.empty() || due.front().at > time) {
      // The store's clock may be set meanwhile.
      doze(wakes_added, std::chrono::milliseconds(
                            std::min<store::Time>(due.empty() ? INT64_MAX : due.front().at - time, 60'000)));
      continue;
    }
    std::erase_if(due, [&](const store::Wake& wake) { return wake.at > time; });
    std::vector<store::Wake> postponed;
    map_concurrent(due, concurrency, [&](const store::Wake& wake) {
      if (!try_request([&] { kind.find(wake.key).request(line_of("wake", wake.at)); }))
        postponed.push_back({time + 5000, wake.id, wake.key});
    });
    if (!postponed.empty()) log.add_wakes(postponed);
    log.remove_wakes(due);
  }
}

}  // namespace

void run_background_work(Kind& kind) {
  const Task<> passivating = spawn([&] {
    for (;; kind.passivate_idle()) doze(kind.options().idle_timeout.length() / 4);
  });
  const Task<> retrying = spawn([&] {
    for (;;) {
      const std::set<std::string> keys = kind.await_failed_sends();
      doze(50ms);
      for (const std::string& key : keys)
        actor_detail::signal<Entity>(kind.find(key).actor().cell(), RetrySends{});
    }
  });
  const auto lead = [&] {
    Event wakes_added;
    const Task<> waking = spawn(
        [&] { until_done("the reminders of " + kind.name(), [&] { wake_entities(kind, wakes_added); }); });
    until_done("the relay of " + kind.name(), [&] { Relay(kind, wakes_added).run(); });
  };
  store::Placement* const placement = kind.log()->placement();
  placement != nullptr ? placement->lead(lead) : lead();
}

}  // namespace weft::entities::detail
