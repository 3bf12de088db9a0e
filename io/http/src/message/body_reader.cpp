#include "message/body_reader.hpp"

#include <algorithm>
#include <stdexcept>

#include <weft/flow/sources.hpp>
#include <weft/http/response.hpp>

#include "memory/budget.hpp"
#include "message/limits.hpp"

namespace weft::http {

BodyReader::BodyReader(BodySource& source, Delay stall_limit) : source_(&source), stall_limit_(stall_limit) {
  bind_to_this_loop();
}

ext::Ref<BodyReader> BodyReader::open(BodySource& source, Delay stall_limit) {
  return ext::Ref<BodyReader>::adopt(new BodyReader(source, stall_limit));
}

void BodyReader::detach() noexcept {
  source_ = nullptr;
  notify();
}

BodySource& BodyReader::source() const {
  if (source_ == nullptr) throw std::logic_error("a body was read after its request had ended");
  return *source_;
}

/// False if the deadline comes before `notify`.
bool BodyReader::wait_until(TimePoint deadline) {
  const Waiting waiting(*this);
  return reader_.wait({"a request's body"}, deadline);
}

std::optional<Bytes> BodyReader::read() {
  const bool may_be_silent = may_be_silent_.load(std::memory_order_relaxed);
  for (bool stalled = false;; stalled = !wait_until(may_be_silent ? never : stall_limit_.from_now())) {
    std::optional<Bytes> piece = source().take();
    if (!piece) keep_trailers();
    if (!piece || !piece->empty()) return piece;
    if (stalled) throw body_stalled();
  }
}

void BodyReader::collect() {
  ProgressTracker tracker;
  while (!collected_.load(std::memory_order_relaxed)) {
    try {
      if (std::optional<Bytes> all = source().collect()) {
        keep_trailers();
        return set_result(std::move(*all), nullptr);
      }
      const std::size_t least = source().blocks_others() ? MemoryBudget::small : 1;
      if (tracker.is_stalled(source().progress(), least, stall_limit_)) throw body_stalled();
    } catch (const Error&) {
      return set_result({}, std::current_exception());
    }
    // The source need not notify mere progress, so check it several times within the limit.
    wait_until(std::min(tracker.deadline(), Delay(stall_limit_.length() / 4).from_now()));
  }
}

void BodyReader::keep_trailers() {
  Bytes lines = source().take_trailers();
  if (lines.empty()) return;
  trailers_ = std::move(lines);
  has_trailers_.store(true, std::memory_order_release);
}

const Bytes& BodyReader::trailers() const noexcept {
  static const Bytes none;
  return has_trailers_.load(std::memory_order_acquire) ? trailers_ : none;
}

void BodyReader::set_result(Bytes all, std::exception_ptr failure) noexcept {
  whole_ = std::move(all);
  failure_ = std::move(failure);
  collected_.store(true, std::memory_order_release);
  notify();
}

Bytes BodyReader::whole() {
  if (!collected_.load(std::memory_order_acquire)) call([this] { collect(); });
  if (failure_) std::rethrow_exception(failure_);
  return whole_;
}

BodyFlow BodyReader::whole_flow() {
  return flow::detail::erased<Bytes>(
      [self = ext::Ref<BodyReader>::share(this)](flow::detail::Sink<Bytes> sink) {
        Bytes all = self->whole();
        return all.empty() || sink(std::move(all));
      });
}

BodyFlow BodyReader::flow() {
  return flow::detail::erased<Bytes>(
      [self = ext::Ref<BodyReader>::share(this)](flow::detail::Sink<Bytes> sink) {
        if (self->claimed_.exchange(true, std::memory_order_relaxed)) {
          throw std::logic_error("a streamed body can be read only once");
        }
        while (std::optional<Bytes> piece = io::on_home_loop(*self, &BodyReader::read)) {
          if (!sink(std::move(*piece))) return false;
        }
        return true;
      });
}

}  // namespace weft::http
