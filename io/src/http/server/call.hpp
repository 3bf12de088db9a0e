#pragma once

#include <weft/ext/owner.hpp>
#include <weft/ext/strand.hpp>

#include "http/server/site.hpp"

namespace weft::http {

/// One run of a handler, whatever the protocol. It owns the tasks and callbacks that the handler starts, and
/// lives on its stack. Only its loop may touch it.
class Call final : public ext::Owner {
 public:
  Call(Site& site, const Endpoint& endpoint, Ticket ticket) noexcept
      : site_(site), endpoint_(endpoint), ticket_(std::move(ticket)) {}

  /// Waits for the handler, and ends what it has started. An exception becomes a response.
  Response run(Request& request) noexcept;

  void cancel() noexcept { strand_.cancel(); }

  void client_left() noexcept {
    if (endpoint_.route.options.cancel_on_disconnect) cancel();
  }

  /// Whether the running code is a handler of this site's, or belongs to one.
  static bool is_inside(const Site* site) noexcept;

 private:
  ext::Label label() const noexcept override { return {"request", endpoint_.name}; }
  void suspending() noexcept override;

  Response call_handler(Request& request);

  Site& site_;
  const Endpoint& endpoint_;
  Ticket ticket_;
  ext::Strand strand_{*this, this};
};

}  // namespace weft::http
