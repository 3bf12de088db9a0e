#pragma once

#include <memory>
#include <optional>

#include <weft/http/request.hpp>

namespace weft::http {

/// The parts that few requests have. They are reached through the reference that a request has to its head
/// anyway, so other requests have nothing more to copy or destroy. Copies of a request share them, on any
/// thread, so a change makes new ones.
struct Request::Extras : weft::detail::Storage {
  Extras() noexcept : Storage([](Storage& self) noexcept { delete static_cast<Extras*>(&self); }) {}

  Bytes earlier;  ///< The head, or the extras that these replace. Views may still point into them.
  Bytes headers;  ///< In place of the head's own lines.
  Bytes trailers;
  std::optional<Address> client_address;  ///< Set if the peer is trusted.
  std::shared_ptr<const tls::Certificate> client_certificate;
};

}  // namespace weft::http
