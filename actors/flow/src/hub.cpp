#include "hub.hpp"

#include <algorithm>
#include <iterator>
#include <stdexcept>
#include <string>

#include <weft/ext/at_exit.hpp>
#include <weft/ext/run_context.hpp>

namespace weft::flow::detail {

namespace {

/// Tells one task or plain thread from another.
const void* caller() noexcept {
  static thread_local const char thread = 0;
  const void* run_context = ext::RunContext::current();
  return run_context != nullptr ? run_context : &thread;
}

}  // namespace

Hub::Seat::Seat(Hub& hub, const Listener& listener) : hub_(hub), listener_(listener), reader_(caller()) {
  const ext::SpinGuard guard(hub_.lock_);
  for (const SharedItem& item : hub_.history_) entries_.push_back({item});
  hub_.seats_.push_back(*this);
  ++hub_.seat_count_;
  hub_.changed();
}

Hub::Seat::~Seat() {
  const ext::SpinGuard guard(hub_.lock_);
  unlink();
  --hub_.seat_count_;
  hub_.changed();
}

void Hub::Seat::offer(const SharedItem& item, std::vector<SharedItem>& dropped) {
  const Overflow policy = listener_.options.overflow;
  const bool fits = !full();
  if (overflowed_) return;
  if (!fits && policy == Overflow::fail) {
    overflowed_ = true;
  } else if (!fits && policy == Overflow::drop_newest) {
    ++gap_;
  } else {
    entries_.push_back({item, std::exchange(gap_, 0)});
    if (!fits) {
      entries_[1].gap += entries_[0].gap + 1;
      dropped.push_back(std::move(entries_[0].item));
      entries_.pop_front();
    }
  }
  arrival_.ring();
}

bool Hub::Seat::try_take(std::vector<Entry>& handful) {
  // An entry that has been taken can no longer be dropped.
  const BufferOptions& options = listener_.options;
  const std::size_t most =
      options.overflow == Overflow::drop_oldest ? 1 : std::clamp<std::size_t>(options.capacity / 16, 1, 64);

  const ext::SpinGuard guard(hub_.lock_);
  if (holds_up()) hub_.changed();
  const auto end = entries_.begin() + static_cast<std::ptrdiff_t>(std::min(entries_.size(), most));
  handful.assign(std::make_move_iterator(entries_.begin()), std::make_move_iterator(end));
  entries_.erase(entries_.begin(), end);
  in_hand_ = handful.empty() ? 0 : handful.size() - 1;
  return !handful.empty() || overflowed_ || hub_.outcome_;
}

bool Hub::Seat::drain() {
  for (std::vector<Entry> handful;; handful.clear()) {
    // The bell may ask again after a yes.
    arrival_.wait([&] { return !handful.empty() || try_take(handful); });
    if (handful.empty()) break;
    for (std::size_t index = 0; index < handful.size(); ++index) {
      if (index % stride == stride - 1) checkpoint();
      if (handful[index].gap != 0) listener_.on_gap(handful[index].gap);
      if (!listener_.sink(handful[index].item)) return false;
    }
  }
  // Nothing changes once the end has been seen.
  if (gap_ != 0) listener_.on_gap(gap_);
  if (overflowed_) {
    throw Overflowed("a subscriber of a hot flow fell behind by more than its buffer of " +
                     std::to_string(listener_.options.capacity));
  }
  if (const std::exception_ptr error = *hub_.outcome()) fail_with(error);
  return true;
}

Hub::Offer Hub::forecast() noexcept {
  if (outcome_) return Offer::ended;
  Offer answer = Offer::taken;
  for (const Seat& seat : seats_) {
    if (!seat.holds_up()) continue;
    if (seat.reader_ == caller()) return Offer::held_up_by_caller;
    answer = Offer::full;
  }
  return answer;
}

Hub::Offer Hub::offer(const SharedItem& item) {
  std::vector<SharedItem> dropped;
  SharedItem forgotten;
  const ext::SpinGuard guard(lock_);
  if (const Offer answer = forecast(); answer != Offer::taken) return answer;
  for (Seat& seat : seats_) seat.offer(item, dropped);
  if (replay_ != 0) history_.push_back(item);
  if (history_.size() > replay_) {
    forgotten = std::move(history_.front());
    history_.pop_front();
  }
  return Offer::taken;
}

bool Hub::publish(const SharedItem& item) {
  checkpoint();
  Permit turn;
  for (;;) {
    const Offer answer = offer(item);
    if (answer == Offer::held_up_by_caller) {
      throw std::logic_error("publish would wait for ever: the caller is a subscriber whose buffer is full");
    }
    if (answer != Offer::full) return answer == Offer::taken;
    // A subscriber does not queue, because those ahead of it may come to wait for it.
    if (!turn && !has_seat(caller())) turn = turn_.permit();
    watch([this] { return forecast() != Offer::full; });
  }
}

bool Hub::has_seat(const void* reader) noexcept {
  const ext::SpinGuard guard(lock_);
  for (const Seat& seat : seats_) {
    if (seat.reader_ == reader) return true;
  }
  return false;
}

void Hub::close(std::exception_ptr error) noexcept {
  const ext::SpinGuard guard(lock_);
  if (outcome_) return;
  outcome_ = std::move(error);
  for (Seat& seat : seats_) seat.arrival_.ring();
  changed();
}

std::optional<std::exception_ptr> Hub::outcome() noexcept {
  const ext::SpinGuard guard(lock_);
  return outcome_;
}

std::size_t Hub::subscribers() noexcept {
  const ext::SpinGuard guard(lock_);
  return seat_count_;
}

void Hub::wait_for_subscribers(std::size_t count) {
  watch([&] { return seat_count_ >= count || outcome_; });
}

void Hub::watch(ext::FunctionRef<bool()> condition) {
  Watcher watcher;
  const ext::AtExit leaving([&] {
    const ext::SpinGuard guard(lock_);
    watcher.unlink();
  });
  watcher.bell.wait([&] {
    const ext::SpinGuard guard(lock_);
    if (!watcher.linked()) watchers_.push_back(watcher);
    return condition();
  });
}

void Hub::changed() noexcept {
  for (Watcher& watcher : watchers_) watcher.bell.ring();
}

}  // namespace weft::flow::detail
