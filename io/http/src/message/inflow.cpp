#include "message/inflow.hpp"

#include <algorithm>
#include <stdexcept>

#include <weft/flow/sources.hpp>
#include <weft/http/response.hpp>

#include "memory/budget.hpp"
#include "message/limits.hpp"

namespace weft::http {

Inflow::Inflow(Source& source, Delay stall_limit) : source_(&source), stall_limit_(stall_limit) {
  bind_to_this_loop();
}

ext::Ref<Inflow> Inflow::open(Source& source, Delay stall_limit) {
  return ext::Ref<Inflow>::adopt(new Inflow(source, stall_limit));
}

void Inflow::detach() noexcept {
  source_ = nullptr;
  notify();
}

Inflow::Source& Inflow::source() const {
  if (source_ == nullptr) throw std::logic_error("a body was read after its request had ended");
  return *source_;
}

/// False if the deadline comes before `notify`.
bool Inflow::wait_until(TimePoint deadline) {
  const Waiting waiting(*this);
  return reader_.wait({"a request's body"}, deadline);
}

std::optional<Bytes> Inflow::read() {
  for (bool stalled = false;; stalled = !wait_until(stall_limit_.from_now())) {
    if (std::optional<Bytes> piece = source().take(); !piece || !piece->empty()) return piece;
    if (stalled) throw body_stalled();
  }
}

void Inflow::gather() {
  StallDetector detector;
  while (!gathered_.load(std::memory_order_relaxed)) {
    try {
      if (std::optional<Bytes> all = source().gather()) return conclude(std::move(*all), nullptr);
      const std::size_t least = source().blocks_others() ? Budget::small : 1;
      if (detector.is_stalled(source().progress(), least, stall_limit_)) throw body_stalled();
    } catch (const Error&) {
      return conclude({}, std::current_exception());
    }
    // Progress need not be notified, so it is looked at several times within the limit.
    wait_until(std::min(detector.deadline(), Delay(stall_limit_.length() / 4).from_now()));
  }
}

void Inflow::conclude(Bytes all, std::exception_ptr failure) noexcept {
  whole_ = std::move(all);
  failure_ = std::move(failure);
  gathered_.store(true, std::memory_order_release);
  notify();
}

Bytes Inflow::whole() {
  if (!gathered_.load(std::memory_order_acquire)) call([this] { gather(); });
  if (failure_) std::rethrow_exception(failure_);
  return whole_;
}

BodyFlow Inflow::whole_flow() {
  return flow::detail::erased<Bytes>([self = ext::Ref<Inflow>::share(this)](flow::detail::Sink<Bytes> sink) {
    Bytes all = self->whole();
    return all.empty() || sink(std::move(all));
  });
}

BodyFlow Inflow::flow() {
  return flow::detail::erased<Bytes>([self = ext::Ref<Inflow>::share(this)](flow::detail::Sink<Bytes> sink) {
    if (self->claimed_.exchange(true, std::memory_order_relaxed)) {
      throw std::logic_error("a streamed body can be read only once");
    }
    while (std::optional<Bytes> piece = io::on_home_loop(*self, &Inflow::read)) {
      if (!sink(std::move(*piece))) return false;
    }
    return true;
  });
}

}  // namespace weft::http
