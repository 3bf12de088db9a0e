#include <weft/grpc/status.hpp>

#include <string>

#include <weft/http/ext/grpc.hpp>

namespace weft::grpc {

std::string_view name_of(Code code) noexcept { return http::grpc_code_name(static_cast<int>(code)); }

Error::Error(Code code, std::string_view message)
    : runtime_error(std::string(name_of(code)).append(": ").append(message)), code_(code) {
  if (code == Code::ok || code > Code::unauthenticated)
    throw std::invalid_argument("gRPC status " + std::to_string(static_cast<int>(code)) + " is no failure");
}

}  // namespace weft::grpc
