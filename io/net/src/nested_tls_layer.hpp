#pragma once

#include <memory>

#include <weft/io/ext/tls_layer.hpp>

namespace weft::io {

/// One TLS connection inside another: the records of the inner layer are the plaintext of the outer one.
class NestedTlsLayer final : public TlsLayer {
 public:
  /// Takes over the transport's layer, whose handshake is done, as the outer one.
  NestedTlsLayer(std::unique_ptr<TlsLayer>& outer, std::unique_ptr<TlsLayer> inner) noexcept;

  std::string_view protocol() const noexcept override { return inner_->protocol(); }
  void throw_failure(const std::string& operation) const override {
    (outer_->failed() ? outer_ : inner_)->throw_failure(operation);
  }

 private:
  std::string_view handshake(std::string_view received) noexcept override;
  bool decrypt(std::string_view received, Buffer& plain) override;
  std::size_t encrypt(const OutputQueue& plain) override;
  void write_close_notify() noexcept override;
  void on_truncated() noexcept override;

  /// Puts what the inner layer has written through the outer one, and takes on their state.
  void wrap_records();

  const std::unique_ptr<TlsLayer> outer_;
  const std::unique_ptr<TlsLayer> inner_;
  Buffer inner_input_;  ///< Records of the inner layer that it has not read.
  bool outer_ended_ = false;
};

}  // namespace weft::io
