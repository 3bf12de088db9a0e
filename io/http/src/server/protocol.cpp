#include "server/protocol.hpp"

namespace weft::http {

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
