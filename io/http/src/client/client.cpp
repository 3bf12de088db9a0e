#include <weft/http/client.hpp>

#include <weft/ext/slot.hpp>

#include "client/decoder.hpp"
#include "client/session.hpp"

namespace weft::http {
namespace {

ClientResponse read_whole(const client::Answer& answer, const ClientOptions& options) {
  client::Transfer& transfer = *answer.transfer;
  Bytes body = transfer.read_all(options.max_body_size);
  if (answer.compression) {
    const std::size_t limit = std::min(options.max_body_size, options.max_decompressed_size);
    body = client::decode_whole(transfer, *answer.compression, limit, std::move(body));
  }
  return {{transfer.method(), transfer.take_url(), answer.head.status, answer.head.version,
           std::move(answer.head.lines)},
          std::move(body),
          std::move(transfer.trailer_lines())};
}

}  // namespace

Client::Client(ClientOptions options) : session_(std::make_shared<client::Session>(std::move(options))) {}

ClientResponse Client::send(const ClientRequest& request) const {
  // Another task may drop or replace this handle meanwhile.
  const std::shared_ptr<client::Session> session = session_;
  ext::Slot<ClientResponse> response;
  session->on_loop(
      [&] { response.fill([&] { return read_whole(session->ask(request, false), session->options()); }); });
  return response.take();
}

}  // namespace weft::http
