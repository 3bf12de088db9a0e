#include "message/extras.hpp"

#include "message/body_reader.hpp"
#include "message/incoming_request.hpp"

namespace weft::http {

Headers Request::trailers() const noexcept {
  if (body_reader_) return Headers(static_cast<const BodyReader&>(*body_reader_).trailers());
  return extras_ != nullptr ? Headers(extras_->trailers) : Headers();
}

const tls::Certificate* Request::client_certificate() const noexcept {
  return extras_ != nullptr ? extras_->client_certificate.get() : nullptr;
}

const Address& Request::client_address() const noexcept {
  return extras_ != nullptr && extras_->client_address ? *extras_->client_address : peer_;
}

bool Request::has_trusted_peer() const noexcept { return extras_ != nullptr && extras_->client_address; }

Request::Extras& IncomingRequest::new_extras() {
  auto* const made = new Extras;
  if (extras_ != nullptr) {
    made->trailers = extras_->trailers;
    made->client_address = extras_->client_address;
    made->client_certificate = extras_->client_certificate;
  }
  made->earlier = std::exchange(head_, io::Buffer::adopt(*made, ""));
  extras_ = made;
  return *made;
}

void IncomingRequest::set_trailers(Bytes lines) {
  if (!lines.empty()) new_extras().trailers = std::move(lines);
}

void IncomingRequest::set_client_address(const Address& address) { new_extras().client_address = address; }

void IncomingRequest::set_client_certificate(std::shared_ptr<const tls::Certificate> certificate) {
  new_extras().client_certificate = std::move(certificate);
}

}  // namespace weft::http
