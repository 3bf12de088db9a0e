#include "http/message/inflow.hpp"

#include <stdexcept>

#include <weft/cancel.hpp>
#include <weft/flow/sources.hpp>
#include <weft/http/request.hpp>
#include <weft/http/response.hpp>

#include "http/message/limits.hpp"

namespace weft::http {

Inflow::Inflow(Source& source, Delay stall_limit) : source_(&source), stall_limit_(stall_limit) {
  stay_here();
}

ext::Ref<Inflow> Inflow::open(Source& source, Delay stall_limit) {
  return ext::Ref<Inflow>::adopt(new Inflow(source, stall_limit));
}

void Inflow::detach() noexcept {
  source_ = nullptr;
  notify();
}

std::optional<Bytes> Inflow::read() {
  for (bool stalled = false;;) {
    if (source_ == nullptr) throw std::logic_error("a streamed body was read after its request had ended");
    if (std::optional<Bytes> piece = source_->take(); !piece || !piece->empty()) return piece;
    if (stalled) throw body_stalled();
    const CancelScope limit(CancelScope::Kind::plain, stall_limit_.from_now());
    try {
      sleep(reader_);
    } catch (const Cancelled&) {
      if (!limit.absorbs()) throw;
      stalled = true;
    }
  }
}

BodyFlow Inflow::flow() {
  return flow::detail::erased<Bytes>([self = ext::Ref<Inflow>::share(this)](flow::detail::Sink<Bytes> sink) {
    if (self->claimed_.exchange(true, std::memory_order_relaxed)) {
      throw std::logic_error("a streamed body can be read only once");
    }
    while (std::optional<Bytes> piece = io::at_home(*self, &Inflow::read)) {
      if (!sink(std::move(*piece))) return false;
    }
    return true;
  });
}

BodyFlow Request::body_stream() const {
  if (inflow_) return static_cast<Inflow&>(*inflow_).flow();
  return body_.empty() ? flow::empty<Bytes>() : flow::of(body_);
}

void Request::refuse_whole_body() {
  throw std::logic_error("the route has stream_body set, so its body is read with body_stream()");
}

}  // namespace weft::http
