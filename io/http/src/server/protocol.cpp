#include "server/protocol.hpp"

#include <weft/io/ext/tls_layers.hpp>

namespace weft::http {

void ServerTransport::add_certificate(IncomingRequest& request) {
  std::shared_ptr<const tls::Certificate> certificate = tls::peer_certificate(*tls_layer());
  may_have_certificate_ = certificate != nullptr;
  if (certificate) request.set_client_certificate(std::move(certificate));
}

Response Upgrade::response(std::string_view name, const ext::Ref<Upgrade>& upgrade) {
  Response response;
  response.add_header("Upgrade", name);
  response.status_ = 101;
  response.attachment_ = ext::Ref<ext::Counted>::share(upgrade.get());
  return response;
}

Upgrade* Upgrade::of(const Response& response) noexcept {
  return response.status_ == 101 && !response.is_streamed_ ? static_cast<Upgrade*>(response.attachment_.get())
                                                           : nullptr;
}

}  // namespace weft::http
