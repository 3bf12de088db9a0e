// A transfer's course: its start, its waits, being sent again, and its end.
#include "client/transfer.hpp"

#include <algorithm>

#include "client/origin.hpp"

namespace weft::http::client {

std::string spell(Delay delay) {
  const auto milliseconds = std::chrono::duration_cast<std::chrono::milliseconds>(delay.length()).count();
  return milliseconds % 1000 == 0 ? std::to_string(milliseconds / 1000) + " s"
                                  : std::to_string(milliseconds) + " ms";
}

Transfer::Transfer(const ClientOptions& options, Origin& origin, const Attempt& attempt, TimePoint deadline)
    : options_(options),
      origin_(origin),
      attempt_(attempt),
      method_(attempt.method()),
      url_(attempt.url()),
      deadline_(deadline),
      may_have_acted_(attempt.is_redirected()),
      ends_with_response_(attempt.ends_with_response()) {}

void Transfer::begin(std::string trailers) noexcept {
  trailers_ = std::move(trailers);
  produced_ = !attempt_.streams();
  if (produced_ && attempt_.body() != nullptr) io::Buffer(attempt_.body()->bytes()).swap(replay_);
  origin_.submit(*this, false);
}

void Transfer::start(ClientConnection& connection) noexcept {
  try {
    stream_ = &connection.open(*this);
    last_progress_ = now();
    if (!replay_.empty()) stream_->write(replay_.peek(replay_.size()));
    if (produced_) stream_->end(trailers_);
    stream_->flush();
    notify();
  } catch (...) {
    fail(std::current_exception());
  }
}

void Transfer::await(ext::Notify& notify, bool (Transfer::*ready)() const noexcept) {
  if ((this->*ready)()) return;
  const ext::LoopReference alive;
  // The time that the caller has spent elsewhere is not the server's.
  TimePoint present = last_progress_ = now();
  for (;;) {
    // A connection wakes nobody when it starts the request, so the limits are looked at again in time.
    const TimePoint limit = std::min(deadline_, stall_deadline(present));
    notify.wait({"an HTTP server"}, std::min(limit, options_.stall_timeout.after(present)));
    if ((this->*ready)()) return;
    present = now();
    if (present < std::min(deadline_, stall_deadline(present))) continue;
    if (present >= deadline_ || stream_ == nullptr)
      return fail({Cause::timeout, "timed out after " + spell(options_.timeout)});
    if (!response_ended_)
      failure_ = {Cause::timeout, "timed out: the server has stalled for " + spell(options_.stall_timeout)};
    return end(true);
  }
}

TimePoint Transfer::stall_deadline(TimePoint present) const noexcept {
  if (stream_ == nullptr) return options_.timeout.after(last_progress_);
  // The server is not to blame if it waits for the response's reader, or has nothing left to do.
  const bool excused = response_ended_ ? stream_->unsent() == 0 : duplex_ && buffered() >= usual_window;
  return options_.stall_timeout.after(excused ? present : last_progress_);
}

void Transfer::notify() noexcept {
  if (reader_.has_waiters() && can_read()) reader_.notify_all();
  if (writer_.has_waiters() && can_write()) writer_.notify_all();
  if (producer_ != nullptr && !wants_upload()) producer_->cancel();
}

void Transfer::on_stream_end() noexcept {
  stream_ = nullptr;
  end(false);
}

void Transfer::on_stream_lost(const TransferFailure& failure, Loss loss) noexcept {
  // A server that refuses every stream, or closes every connection, must not be asked for ever.
  constexpr int most_retries = 16;
  stream_ = nullptr;
  if (head_.status != 0) loss = Loss::final;
  if (loss != Loss::refused) may_have_acted_ = true;
  const bool safe = loss == Loss::refused ? replayable_ : loss == Loss::stale && is_repeatable();
  if (safe && retries_ < most_retries) {
    // If two kept connections in a row are dead, the others are likely to be dead too.
    if (++retries_ > 1 && loss == Loss::stale) origin_.close_idle();
    upload_refused_ = false;
    origin_.submit(*this, true);
  } else if (loss != Loss::final && !safe) {
    fail({failure.cause, failure.why + ", and the request is not safe to send again"});
  } else {
    fail(failure);
  }
}

void Transfer::fail(TransferFailure failure) noexcept {
  if (!ended_ && !response_ended_) failure_ = std::move(failure);
  end(false);
}

void Transfer::fail(std::exception_ptr error) noexcept {
  if (!failure_ && !error_) error_ = std::move(error);
  end(false);
}

void Transfer::end_span() noexcept {
  constexpr auto causes = std::to_array<std::string_view>(
      {"resolve", "connect", "tls", timed_out, "closed", "protocol", "too_large", "redirect", "status"});
  static_assert(causes.size() == static_cast<std::size_t>(Cause::status) + 1);
  span.note_trailers(Headers(trailer_lines_));
  if (failure_) return span.finish(causes.at(static_cast<std::size_t>(failure_->cause)), failure_->why);
  span.fail(error_);
  if (response_ended_ || error_) return span.finish();
  span.finish(now() >= this_task::deadline() ? timed_out : given_up);
}

void Transfer::end(bool stalled) noexcept {
  if (std::exchange(ended_, true)) return;
  if (span) [[unlikely]]
    end_span();
  keep_body(buffered());
  if (stream_ != nullptr) {
    may_have_acted_ = true;
    std::exchange(stream_, nullptr)->abandon(stalled);
  } else if (linked() || dialing) {
    origin_.withdraw(*this);
  }
  notify();
}

void Transfer::throw_if_failed() const {
  if (error_) std::rethrow_exception(error_);
  if (failure_)
    throw ClientError(failure_->cause, method_, url_, failure_->why, !may_have_acted_, failure_->reset_code);
}

}  // namespace weft::http::client
