#include <weft/grpc/detail/codec.hpp>

#include <google/protobuf/message_lite.h>

#include <cstdint>

#include <weft/grpc/status.hpp>
#include <weft/io/detail/work.hpp>
#include <weft/io/ext/buffer.hpp>

#include "message_reader.hpp"

namespace weft::grpc::detail {
namespace {

/// A message of many small fields takes about a nanosecond for each byte.
constexpr io::Cost protobuf_cost{1024};

}  // namespace

Bytes encode(const google::protobuf::MessageLite& message) {
  if (!message.IsInitialized())
    throw Error(Code::internal, "the message lacks required fields: " + message.InitializationErrorString());
  const std::size_t size = message.ByteSizeLong();
  if (size > largest_message) throw too_large(largest_message);
  io::Buffer buffer;
  buffer.reserve(prefix_size + size);
  auto* const bytes = reinterpret_cast<std::uint8_t*>(buffer.end());
  bytes[0] = 0;
  for (std::size_t i = 1; i < prefix_size; ++i) bytes[i] = static_cast<std::uint8_t>(size >> (32 - 8 * i));
  io::compute(protobuf_cost, size, [&] { message.SerializeWithCachedSizesToArray(bytes + prefix_size); });
  buffer.commit(prefix_size + size);
  return buffer.take(buffer.size());
}

void decode(std::string_view bytes, google::protobuf::MessageLite& message) {
  const auto parse = [&] { return message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())); };
  if (!io::compute(protobuf_cost, bytes.size(), parse))
    throw Error(Code::internal, "the message is no valid " + std::string(message.GetTypeName()));
}

}  // namespace weft::grpc::detail
