#include "nested_tls_layer.hpp"

namespace weft::io {

void Transport::nest_tls(std::unique_ptr<TlsLayer> layer) {
  start_tls(std::make_unique<NestedTlsLayer>(tls_, std::move(layer)));
}

NestedTlsLayer::NestedTlsLayer(std::unique_ptr<TlsLayer>& outer, std::unique_ptr<TlsLayer> inner) noexcept
    : outer_(std::move(outer)), inner_(std::move(inner)) {
  outer_->unlink();
  records().splice(outer_->records());
}

void NestedTlsLayer::wrap_records() {
  OutputQueue& unwrapped = inner_->records();
  while (!unwrapped.empty() && !outer_->failed()) unwrapped.consume(outer_->encrypt(unwrapped));
  records().splice(outer_->records());
  set_state(outer_->failed() ? State::failed : inner_->state());
}

std::string_view NestedTlsLayer::handshake(std::string_view received) noexcept {
  try {
    outer_ended_ = !outer_->decrypt(received, inner_input_);
    inner_input_.consume(inner_input_.size() - inner_->handshake(inner_input_.view()).size());
    if (outer_ended_ && inner_->handshaking()) inner_->on_truncated();
    wrap_records();
  } catch (const std::bad_alloc&) {
    on_truncated();
  }
  return {};
}

bool NestedTlsLayer::decrypt(std::string_view received, Buffer& plain) {
  outer_ended_ = outer_ended_ || !outer_->decrypt(received, inner_input_);
  const bool goes_on = inner_->decrypt(inner_input_.take(inner_input_.size()), plain);
  if (goes_on && outer_ended_) inner_->on_truncated();
  wrap_records();
  return goes_on && !failed();
}

std::size_t NestedTlsLayer::encrypt(const OutputQueue& plain) {
  const std::size_t count = inner_->encrypt(plain);
  wrap_records();
  return failed() ? 0 : count;
}

void NestedTlsLayer::write_close_notify() noexcept {
  try {
    inner_->write_close_notify();
    wrap_records();
    outer_->write_close_notify();
    wrap_records();
  } catch (const std::bad_alloc&) {
    on_truncated();
  }
}

void NestedTlsLayer::on_truncated() noexcept {
  inner_->on_truncated();
  set_state(State::failed);
}

}  // namespace weft::io
