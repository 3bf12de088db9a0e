#include "message/grpc.hpp"

#include <weft/http/ext/grpc.hpp>

#include "message/field_value.hpp"
#include "message/streamed_body.hpp"

namespace weft::http {

bool is_grpc(std::string_view type) noexcept {
  if (type == grpc_type) [[likely]]
    return true;
  std::string_view bare = without_parameters(type);
  return equal_ignoring_case(cut(bare, '+'), grpc_type);
}

std::string_view grpc_code_name(int code) noexcept {
  static constexpr auto names = std::to_array<std::string_view>(
      {"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS",
       "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE",
       "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED"});
  return static_cast<std::size_t>(code) < names.size() ? names[code] : "UNKNOWN";
}

int grpc_code_of(int status) noexcept {
  switch (status) {
    // These are as gRPC's clients read them.
    case 400: return 13;  // INTERNAL
    case 401: return 16;  // UNAUTHENTICATED
    case 403: return 7;   // PERMISSION_DENIED
    case 404: return 12;  // UNIMPLEMENTED
    case 429:
    case 502:
    case 503:
    case 504:
      return 14;  // UNAVAILABLE
    // These are the server's other refusals.
    case 408: return 4;  // DEADLINE_EXCEEDED
    case 413:
    case 414:
    case 431: return 8;  // RESOURCE_EXHAUSTED
    case 499: return 1;  // CANCELLED
    case 405:
    case 415:
    case 501: return 12;
    default: return 2;  // UNKNOWN
  }
}

std::string to_grpc_message(std::string_view text) {
  constexpr std::size_t longest = 2000;  // Escaped, it stays under the 8 KiB that clients accept by default.
  if (text.size() > longest) {
    std::size_t size = longest;
    while (size > longest - 3 && (text[size] & 0xC0) == 0x80) --size;  // Keep UTF-8 whole.
    text = text.substr(0, size);
  }
  static constexpr Alphabet printable(R"( !"#$&'()*+,-./:;<=>?@[\]^_`{|}~)");
  std::string value = percent_encode(text, printable);
  // A field's value cannot begin or end with a space.
  if (value.ends_with(' ')) value.replace(value.size() - 1, 1, "%20");
  if (value.starts_with(' ')) value.replace(0, 1, "%20");
  return value;
}

std::string from_grpc_message(std::string_view value) { return percent_decode(value, '+'); }

Response grpc_response(const BodyFlow& messages, std::function<Bytes()> trailers, bool long_lived) {
  return StreamedBody::response(grpc_type, {.flow = messages,
                                            .length = std::nullopt,
                                            .context = Context::current(),
                                            .keep_alive = std::nullopt,
                                            .trailers = std::move(trailers),
                                            .long_lived = long_lived});
}

std::optional<Response> as_grpc_refusal(const Request& request, const Response& response) {
  if (!is_grpc(request.headers()) || response.header("grpc-status")) return std::nullopt;
  std::string_view text = response.header("Content-Encoding") ? "" : response.body().view();
  if (text.ends_with('\n')) text.remove_suffix(1);
  Response refusal(200, response);
  refusal.set_body({});
  refusal.remove_header("Content-Encoding");
  refusal.set_header("content-type", grpc_type);
  refusal.add_header("grpc-status", std::to_string(grpc_code_of(response.status())));
  refusal.set_header("grpc-message", text.empty() ? "HTTP status " + std::to_string(response.status())
                                                  : to_grpc_message(text));
  return refusal;
}

}  // namespace weft::http
