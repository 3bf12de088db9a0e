#include "server/handler_call.hpp"

#include <weft/errors.hpp>
#include <weft/ext/loop.hpp>

#include "inspect/metrics.hpp"
#include "message/status.hpp"
#include "tracing/conventions.hpp"

namespace weft::http {

[[gnu::always_inline]] inline void HandlerCall::respond(ResponseSink& sink) {
  interim_sink_ = &sink;
  Response response = [&] {
    const HandlerTimer timed;
    return endpoint_.answer(request_);
  }();
  interim_sink_ = nullptr;
  if (may_change(response) || listener_) [[unlikely]]
    return send_large_or_streamed(std::move(response), sink);
  close();
  sink.send_whole(response);
}

[[gnu::noinline]] void HandlerCall::respond_in_span(ResponseSink& sink) {
  RequestSpan span(request_);
  const tracing::SpanScope scope(span);
  if (span.recording()) {
    on_outcome([&span](const Request& /*request*/, const ResponseOutcome& outcome) {
      span.note_head(outcome.status, outcome.headers);
      span.note_trailers(outcome.trailers);
      const bool is_given_up = outcome.broken_by == "client" || outcome.status == client_closed_request;
      span.finish(is_given_up ? given_up : outcome.broken_by.empty() ? "" : "broken_response");
    });
  }
  respond(sink);
}

void HandlerCall::run(ResponseSink& sink) {
  if (const Priority priority = endpoint_.route.options.priority; priority != Priority::normal) [[unlikely]] {
    run_context_.set_priority(priority);
    ext::force_yield();
  }
  const ContextGuard guard(server_.context);
  if (tracing::enabled()) [[unlikely]]
    return respond_in_span(sink);
  respond(sink);
}

void HandlerCall::send_interim(int status, Headers headers) {
  if (interim_sink_ != nullptr && interim_sink_->has_room()) interim_sink_->send_interim(status, headers);
}

void HandlerCall::send_large_or_streamed(Response response, ResponseSink& sink) {
  if (response.is_streamed()) return stream(std::move(response), sink);
  close();
  if (response.body().size() > MemoryBudget::small && sends_body(request_.method(), response)) {
    try {
      response.set_body(charge_body(response.body(), true));
    } catch (const Error& refusal) {
      response = refusal.response();
    }
  }
  report_outcome(
      {.status = response.status(), .bytes = response.body().size(), .headers = response.headers()});
  sink.send_whole(response);
}

/// Charges a large body, or a large piece of one, to the budget until it has been sent. If there is no room,
/// a GET whose response has not begun can be asked again, so this throws `Error`. Any other request may have
/// had an effect, so its response is always sent. Instead its route is marked, and `ServerState::admit`
/// refuses the route's next requests while the budget is full.
Bytes HandlerCall::charge_body(const Bytes& body, bool is_first) {
  if (request_.method() != "GET") {
    const bool amplifies = body.size() > request_.body_size() + MemoryBudget::small;
    if (amplifies && !endpoint_.amplifies.load(std::memory_order_relaxed))
      endpoint_.amplifies.store(true, std::memory_order_relaxed);
  } else if (is_first) {
    std::optional<Bytes> held = server_.budget->try_charge(body);
    return held ? std::move(*held) : throw no_memory();
  }
  return server_.budget->charge(body);
}

void HandlerCall::on_outcome(OutcomeListener listener) {
  if (listener_) {
    listener = [first = *listener_, second = std::move(listener)](const Request& request,
                                                                  const ResponseOutcome& outcome) {
      first(request, outcome);
      second(request, outcome);
    };
  }
  listener_ = std::make_unique<OutcomeListener>(std::move(listener));
}

void HandlerCall::report_outcome(const ResponseOutcome& outcome) noexcept {
  try {
    if (!outcome.broken_by.empty()) count_broken_response(outcome.broken_by);
    if (listener_) (*std::exchange(listener_, nullptr))(request_, outcome);
  } catch (...) {
    report_error(label().text(), std::current_exception());
  }
}

void HandlerCall::suspending() noexcept { in_flight_.take(server_.in_flight); }

HandlerCall* HandlerCall::current() noexcept {
  const ext::RunContext* run_context = ext::RunContext::current();
  return run_context != nullptr ? dynamic_cast<HandlerCall*>(run_context->owner()) : nullptr;
}

bool HandlerCall::is_inside(const ServerState* server) noexcept {
  const ext::RunContext* run_context = ext::RunContext::current();
  const auto* owner =
      run_context != nullptr ? dynamic_cast<const HandlerOwner*>(run_context->owner()) : nullptr;
  return owner != nullptr && owner->server() == server;
}

}  // namespace weft::http
