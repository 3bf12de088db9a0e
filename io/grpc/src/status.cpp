#include <weft/grpc/status.hpp>

#include <array>
#include <string>

namespace weft::grpc {

std::string_view name_of(Code code) noexcept {
  static constexpr auto names = std::to_array<std::string_view>(
      {"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS",
       "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE",
       "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED"});
  return names[static_cast<std::size_t>(code <= Code::unauthenticated ? code : Code::unknown)];
}

Error::Error(Code code, std::string_view message)
    : runtime_error(std::string(name_of(code)).append(": ").append(message)), code_(code) {
  if (code == Code::ok || code > Code::unauthenticated)
    throw std::invalid_argument("gRPC status " + std::to_string(static_cast<int>(code)) + " is no failure");
}

}  // namespace weft::grpc
