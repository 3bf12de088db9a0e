#include "http/server/call.hpp"

#include <weft/errors.hpp>

namespace weft::http {

void Call::run(Request& request, Responder& responder) {
  const ContextGuard guard(site_.context);
  Response response = call_handler(request);
  if (response.is_streamed()) [[unlikely]]
    return stream(std::move(response), request, responder);
  close();
  responder.send_whole(response);
}

Response Call::call_handler(Request& request) {
  try {
    return endpoint_.route.handler(request);
  } catch (...) {
    return respond_to(std::current_exception(), request);
  }
}

Response Call::respond_to(const std::exception_ptr& failure, Request& /*request*/) {
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    return error.response();
  } catch (const Cancelled&) {
    return {503, "the request was cancelled\n"};
  } catch (...) {
    report_error(label().text(), std::current_exception());
    return {500, "Internal Server Error\n"};
  }
}

void Call::suspending() noexcept {
  if (!ticket_) ticket_ = Ticket(site_);
}

bool Call::is_inside(const Site* site) noexcept {
  const ext::Strand* strand = ext::Strand::current();
  const auto* call = strand != nullptr ? dynamic_cast<const Call*>(strand->owner()) : nullptr;
  return call != nullptr && &call->site_ == site;
}

}  // namespace weft::http
