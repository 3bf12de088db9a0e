// Between messages and bytes. Each function counts as a wait, because a large message goes through `offload`.
#pragma once

#include <string_view>

#include <weft/flow/flow.hpp>
#include <weft/io/bytes.hpp>

namespace google::protobuf {
class MessageLite;
}

namespace weft::grpc::detail {

template <class T>
inline constexpr bool is_stream = false;
template <class T>
inline constexpr bool is_stream<Flow<T>> = true;

/// With the prefix that gives its length. Throws `Error`.
Bytes encode(const google::protobuf::MessageLite& message);

/// `bytes` have no prefix. Throws `Error`.
void decode(std::string_view bytes, google::protobuf::MessageLite& message);

template <class T>
Flow<T> decode_each(const Flow<Bytes>& messages) {
  return messages.map([](const Bytes& bytes) {
    T message;
    decode(bytes, message);
    return message;
  });
}

}  // namespace weft::grpc::detail
