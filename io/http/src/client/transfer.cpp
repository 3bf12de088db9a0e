#include "client/transfer.hpp"

#include <algorithm>
#include <vector>

#include <weft/offload.hpp>

#include <weft/io/detail/output.hpp>
#include "client/session.hpp"

namespace weft::http::client {
namespace {

std::string spell(Delay delay) {
  const auto milliseconds = std::chrono::duration_cast<std::chrono::milliseconds>(delay.length()).count();
  return milliseconds % 1000 == 0 ? std::to_string(milliseconds / 1000) + " s"
                                  : std::to_string(milliseconds) + " ms";
}

Bytes join(const std::vector<Bytes>& pieces, std::size_t size) {
  const auto copy = [&] {
    io::Buffer all;
    io::reserve_output(all, size);
    for (const Bytes& piece : pieces) all.append(piece);
    return all.take(size);
  };
  constexpr std::size_t most_on_loop = std::size_t{512} << 10;
  return size > most_on_loop ? offload(copy) : copy();
}

}  // namespace

Transfer::Transfer(Session& session, const Attempt& attempt, TimePoint deadline)
    : session_(session),
      options_(session.options()),
      engine_(session.engine()),
      method_(attempt.method()),
      url_(attempt.url()),
      repeatable_(attempt.repeatable()),
      request_headers_(attempt.headers()),
      easy_(engine_.take_spare()),
      deadline_(deadline),
      last_progress_(now()) {
  if (!easy_) easy_ = make_easy(options_);
  describe(attempt);
}

Head& Transfer::exchange(const Attempt& attempt) {
  const Payload* body = attempt.body();
  // A server may answer while it reads, and stop reading if nobody takes the answer.
  if (body != nullptr) window_ = std::max(usual_window, options_.max_body_size);
  engine_.add(*this);
  if (body != nullptr && body->producer()) upload(*body);
  await([this] { return head_.complete(); });
  if (!head_.complete()) throw_if_failed();
  window_ = usual_window;
  return head_;
}

void Transfer::upload(const Payload& payload) {
  await([this] { return connected_; });
  const Delay time_left = std::exchange(deadline_, never) - now();
  std::uint64_t size = 0;
  std::string last_byte;  // Held back, so that the server never takes a body that goes on or fails for whole.
  const auto check_size = [&](bool right) {
    if (right) return;
    throw std::invalid_argument(method_ + ' ' + url_.text() + ": the body does not have the " +
                                std::to_string(*payload.size()) + " bytes that were announced");
  };
  CancelScope scope;
  producer_ = &scope;
  try {
    notify();
    checkpoint();
    payload.producer()([&](std::string_view piece) {
      size += piece.size();
      check_size(size <= payload.size().value_or(size));
      if (size == payload.size() && !piece.empty()) {
        last_byte = piece.back();
        piece.remove_suffix(1);
      }
      write(piece);
    });
    check_size(size == payload.size().value_or(size));
    write(last_byte);
  } catch (const Cancelled&) {
    producer_ = nullptr;
    if (!scope.absorbs()) throw;
  } catch (...) {
    producer_ = nullptr;
    throw;
  }
  producer_ = nullptr;
  if (failure_) return end();
  // Also after the server has refused the request, since libcurl reads no response to its end otherwise.
  produced_ = true;
  resume(CURLPAUSE_SEND);
  deadline_ = time_left.from_now();
}

void Transfer::write(std::string_view piece) {
  while (!piece.empty()) {
    if (unsent_.size() >= usual_window) await([this] { return unsent_.empty(); });
    checkpoint();
    const std::size_t size = std::min(piece.size(), usual_window);
    unsent_.append(piece.substr(0, size));
    piece.remove_prefix(size);
    resume(CURLPAUSE_SEND);
  }
}

Bytes Transfer::read() {
  checkpoint();
  if (received_.empty()) resume(CURLPAUSE_RECV);
  await([this] { return !received_.empty(); });
  if (received_.empty()) throw_if_failed();
  return received_.take_compact();
}

Bytes Transfer::read_all(std::size_t limit) {
  const auto check_size = [&](std::uint64_t size) {
    if (size <= limit) return;
    fail(Cause::too_large, "the body is larger than " + std::to_string(limit) + " bytes");
    throw_if_failed();
  };
  curl_off_t announced = -1;
  if (linked()) curl_easy_getinfo(easy(), CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &announced);
  if (announced >= 0 && method_ != "HEAD" && head_.status() != 304) {
    check_size(announced);
    window_ = announced + 1;
    io::reserve_output(received_, window_ - std::min(window_, received_.size()));
    resume(CURLPAUSE_RECV);
    await([this] { return received_.size() >= window_; });
  }
  if (!linked()) {
    throw_if_failed();
    check_size(received_.size());
    return received_.take_compact();
  }
  // A buffer that doubled would be copied on the loop, however large.
  std::vector<Bytes> pieces;
  std::size_t size = 0;
  for (Bytes piece = read(); !piece.empty(); piece = read()) {
    check_size(size += piece.size());
    pieces.push_back(std::move(piece));
  }
  return pieces.size() == 1 ? pieces[0] : join(pieces, size);
}

void Transfer::skip_body() {
  constexpr std::chrono::milliseconds patience(50);
  if (linked()) sleep_until(now() + patience, [this] { return received_.size() >= window_; });
}

void Transfer::resume(int directions) noexcept {
  if (!linked() || (paused_ & directions) == 0) return;
  paused_ &= ~directions;
  // libcurl first hands over what it has kept, and would copy the rest of that for each new pause.
  const std::size_t window = std::exchange(window_, SIZE_MAX);
  const CURLcode code = curl_easy_pause(easy(), paused_);
  window_ = window;
  if (code != CURLE_OK) finish(code);
  engine_.drive();
}

void Transfer::await(ext::FunctionRef<bool()> ready) {
  // The time that the caller has spent elsewhere is not the server's.
  if (connected_ && linked()) last_progress_ = now();
  while (linked() && !ready()) {
    if (failure_) return end();
    const Delay patience = connected_ ? options_.stall_timeout : options_.connect_timeout;
    const TimePoint limit = std::min(deadline_, patience.after(last_progress_));
    const TimePoint present = now();
    if (present >= limit) return time_out(limit);
    // Connecting need not end the sleep, so a shorter stall_timeout must be looked at all the same.
    sleep_until(connected_ ? limit : std::min(limit, options_.stall_timeout.after(present)), ready);
  }
}

void Transfer::sleep_until(TimePoint deadline, ext::FunctionRef<bool()> ready) {
  const ext::LoopReference alive;
  awaited_ = &ready;
  progress_.wait({"an HTTP server"}, deadline);
}

void Transfer::time_out(TimePoint at) noexcept {
  if (at == deadline_) {
    fail(Cause::timeout, "timed out after " + spell(options_.timeout));
  } else if (connected_) {
    // HTTP/2 would go on using a connection that may be dead.
    curl_easy_setopt(easy(), CURLOPT_FORBID_REUSE, 1L);
    fail(Cause::timeout, "timed out: the server has stalled for " + spell(options_.stall_timeout));
  } else {
    fail(Cause::timeout, no_connection());
  }
}

std::string Transfer::no_connection() const {
  return "timed out: no connection within " + spell(options_.connect_timeout);
}

void Transfer::notify() noexcept {
  if (progress_.has_waiters() && (!linked() || failure_ || (*awaited_)())) progress_.notify_all();
  if (producer_ != nullptr && !wants_upload()) producer_->cancel();
}

void Transfer::refuse(Cause cause, std::string why) noexcept {
  if (!failure_) failure_ = {cause, std::move(why)};
  notify();
}

void Transfer::fail(Cause cause, std::string why) noexcept {
  refuse(cause, std::move(why));
  end();
}

void Transfer::end() noexcept {
  if (!linked()) return;
  engine_.remove(*this, std::move(easy_));
  notify();
}

void Transfer::throw_if_failed() const {
  if (failure_) throw ClientError(failure_->cause, method_, url_, failure_->why);
}

}  // namespace weft::http::client
