#include "http/server/call.hpp"

#include "http/inspect/tally.hpp"

namespace weft::http {

void Call::run(Request& request, Responder& responder) {
  const ContextGuard guard(site_.context);
  Response response = [&] {
    const HandlerTime timed;
    return endpoint_.answer(request);
  }();
  if (response.is_streamed()) [[unlikely]]
    return stream(std::move(response), request, responder);
  close();
  responder.send_whole(response);
}

Response Call::respond_to(const std::exception_ptr& failure, Request& request) {
  return endpoint_.answer(failure, request);
}

void Call::suspending() noexcept {
  if (!ticket_) ticket_ = Ticket(site_);
}

bool Call::is_inside(const Site* site) noexcept {
  const ext::Strand* strand = ext::Strand::current();
  const auto* owner = strand != nullptr ? dynamic_cast<const HandlerOwner*>(strand->owner()) : nullptr;
  return owner != nullptr && &owner->site() == site;
}

}  // namespace weft::http
