#include "server/call.hpp"

#include <weft/errors.hpp>
#include <weft/ext/loop.hpp>

#include "inspect/tally.hpp"
#include "message/status.hpp"

namespace weft::http {

void Call::run(Responder& responder) {
  if (const Priority priority = endpoint_.route.options.priority; priority != Priority::normal) [[unlikely]] {
    run_context_.set_priority(priority);
    ext::force_yield();
  }
  const ContextGuard guard(site_.context);
  Response response = [&] {
    const HandlerTime timed;
    return endpoint_.answer(request_);
  }();
  if (is_provisional(response) || listener_) [[unlikely]]
    return conclude(std::move(response), responder);
  close();
  responder.send_whole(response);
}

void Call::conclude(Response response, Responder& responder) {
  if (response.is_streamed()) return stream(std::move(response), responder);
  close();
  if (response.body().size() > Budget::small && has_body(response.status()) && request_.method() != "HEAD") {
    try {
      response.set_body(hold(response.body(), true));
    } catch (const Error& refusal) {
      response = refusal.response();
    }
  }
  announce({response.status(), response.body().size()});
  responder.send_whole(response);
}

/// Counts a large body, or a large piece of one, until it has been sent. Throws `Error` if it has no room and
/// the client can ask again. The response to any other request may be all that is left of its effect, so it
/// is sent, and the next such request is refused before it has one.
Bytes Call::hold(const Bytes& body, bool is_first) {
  if (request_.method() != "GET") {
    const bool amplifies = body.size() > request_.body_size() + Budget::small;
    if (amplifies && !endpoint_.amplifies.load(std::memory_order_relaxed))
      endpoint_.amplifies.store(true, std::memory_order_relaxed);
  } else if (is_first) {
    std::optional<Bytes> held = site_.budget->try_hold(body);
    return held ? std::move(*held) : throw no_memory();
  }
  return site_.budget->hold(body);
}

void Call::on_outcome(Listener listener) {
  if (listener_) {
    listener = [first = *listener_, second = std::move(listener)](const Request& request,
                                                                  const Outcome& outcome) {
      first(request, outcome);
      second(request, outcome);
    };
  }
  listener_ = std::make_unique<Listener>(std::move(listener));
}

void Call::announce(const Outcome& outcome) noexcept {
  try {
    if (!outcome.broken_by.empty()) count_broken_response(outcome.broken_by);
    if (listener_) (*std::exchange(listener_, nullptr))(request_, outcome);
  } catch (...) {
    report_error(label().text(), std::current_exception());
  }
}

void Call::suspending() noexcept { in_flight_.take(site_.in_flight); }

Call* Call::current() noexcept {
  const ext::RunContext* run_context = ext::RunContext::current();
  return run_context != nullptr ? dynamic_cast<Call*>(run_context->owner()) : nullptr;
}

bool Call::is_inside(const Site* site) noexcept {
  const ext::RunContext* run_context = ext::RunContext::current();
  const auto* owner =
      run_context != nullptr ? dynamic_cast<const HandlerOwner*>(run_context->owner()) : nullptr;
  return owner != nullptr && &owner->site() == site;
}

}  // namespace weft::http
