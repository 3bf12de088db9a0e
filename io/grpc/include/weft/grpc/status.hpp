#pragma once

#include <cstdint>
#include <stdexcept>
#include <string_view>

namespace weft::grpc {

/// How a call has ended. The numbers are gRPC's.
enum class Code : std::uint8_t {
  ok,
  cancelled,
  unknown,
  invalid_argument,
  deadline_exceeded,
  not_found,
  already_exists,
  permission_denied,
  resource_exhausted,
  failed_precondition,
  aborted,
  out_of_range,
  unimplemented,
  internal,
  unavailable,
  data_loss,
  unauthenticated,
};

/// "NOT_FOUND".
std::string_view name_of(Code code) noexcept;

/// A status other than `ok`. A client throws it. Thrown by a handler, its flow or a filter, it ends the call,
/// and is not logged.
class Error : public std::runtime_error {
 public:
  /// `message` may be any text. Throws `std::invalid_argument` unless `code` names a failure.
  Error(Code code, std::string_view message);

  Code code() const noexcept { return code_; }

  /// `what`, without the code's name before it.
  std::string_view message() const noexcept { return what() + name_of(code_).size() + 2; }

 private:
  Code code_;
};

}  // namespace weft::grpc
