#include <weft/http/client_message.hpp>

namespace weft::http {

Payload Payload::form(const Fields& fields) {
  std::string text;
  for (const Field& field : fields)
    text += (text.empty() ? "" : "&") + escape(field.name) + '=' + escape(field.value);
  return {Bytes(std::move(text)), "application/x-www-form-urlencoded"};
}

ClientError::ClientError(Cause cause, std::string_view method, const Url& url, std::string_view why,
                         bool unsent, std::optional<std::uint32_t> reset_code)
    : runtime_error(std::string(method) + ' ' + url.text() + ": " + std::string(why)),
      cause_(cause),
      unsent_(unsent),
      reset_code_(reset_code) {}

void ClientHead::expect_ok() const {
  if (!ok())
    throw ClientError(ClientError::Cause::status, method_, url_, "status " + std::to_string(status_));
}

void ClientResponse::throw_bad_json(const json::Error& error) const {
  throw ClientError(ClientError::Cause::protocol, method(), url(),
                    "status " + std::to_string(status()) + ", with bad JSON: " + error.what());
}

}  // namespace weft::http
