#include "lingering_close.hpp"

#include <algorithm>
#include <chrono>
#include <new>

#include "socket_calls.hpp"

namespace weft::io {

void Transport::linger(const LingerOptions& options) noexcept {
  if (closing()) return;
  if (!lingering_) {
    end_output();
    lingering_.reset(new (std::nothrow) LingeringClose(*this, options));
    if (!lingering_) return close();
  }
  lingering_->update(options.renewals);
}

Transport::LingeringClose::LingeringClose(Transport& transport, const LingerOptions& options) noexcept
    : Alarm([](Alarm& self) noexcept { static_cast<LingeringClose&>(self).check(); }),
      transport_(transport),
      options_(options),
      deadline_(options.timeout.from_now()) {
  set_referenced(options.until_acknowledged);
  arm(deadline_);
}

void Transport::LingeringClose::update(int renewals) noexcept {
  options_.renewals = std::min(options_.renewals, renewals);
  transport_.input_.clear();
  transport_.receive_up_to(high_water);
  if (options_.until_acknowledged || transport_.input_ended()) check();
}

void Transport::LingeringClose::on_input() noexcept {
  had_input_ = true;
  update(options_.renewals);
}

void Transport::LingeringClose::check() noexcept {
  constexpr std::chrono::milliseconds poll_interval(10);  // No event reports an acknowledgement.
  if (transport_.closing()) return;
  bool done = transport_.input_ended();
  bool progress = false;
  if (options_.until_acknowledged) {
    const int left = unacknowledged_bytes(transport_.fd()) - 1;  // The FIN counts as one.
    progress = left < std::exchange(unacknowledged_, left);
    done = done || left <= 0;
  } else {
    // If the loop was held up, what the peer sent in time may still be in the kernel.
    progress = std::exchange(had_input_, false) || unread_bytes(transport_.fd()) > 0;
  }
  if (progress && options_.renewals > 0) {
    --options_.renewals;
    deadline_ = options_.timeout.from_now();
  }
  done = done || now() >= deadline_;
  if (!options_.until_acknowledged) return done ? transport_.close() : arm(deadline_);
  // A `close_notify` that is still being sent counts as output, and the stall limit applies to it.
  done && !transport_.sending() ? transport_.close() : arm(now() + poll_interval);
}

}  // namespace weft::io
