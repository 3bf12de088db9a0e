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
  begin_message(buffer, size, false);
  auto* const bytes = reinterpret_cast<std::uint8_t*>(buffer.end());
  io::compute(protobuf_cost, size, [&] { message.SerializeWithCachedSizesToArray(bytes); });
  buffer.commit(size);
  return buffer.take(buffer.size());
}

void decode(std::string_view bytes, google::protobuf::MessageLite& message) {
  const auto parse = [&] { return message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())); };
  if (!io::compute(protobuf_cost, bytes.size(), parse))
    throw Error(Code::internal, "the message is no valid " + std::string(message.GetTypeName()));
}

}  // namespace weft::grpc::detail
