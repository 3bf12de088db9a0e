// How context travels with a message.
#include "transport.hpp"

namespace weft::cluster::detail {

std::string NodeTransport::save_context() const {
  std::string text;
  for (const Carried& key : options_.context) {
    const Bytes value = key.get();
    if (!value.empty())
      text.append(text.empty() ? "{\"" : ",\"").append(key.name).append("\":").append(value);
  }
  if (!text.empty()) text += '}';
  return text;
}

Context NodeTransport::load_context(const InboundFrame& frame) const {
  Context context;
  if (!frame.head.context || frame.head.context->is_null()) return context;
  for (const Carried& key : options_.context) {
    try {
      const std::optional<json::Value> value = frame.head.context->find(key.name);
      if (!value) continue;
      const Context outer = context;
      const ContextGuard guard(outer);
      context = key.with(*value, frame.parse_options());
    } catch (const json::Error& error) {
      throw RemoteError(RemoteError::Cause::malformed, "the context's " + key.name + ": " + error.what());
    }
  }
  return context;
}

void NodeTransport::check_size(std::string_view context, std::string_view body) const {
  if (context.size() + head_room > longest_head) {
    throw TooLarge("a context of " + std::to_string(context.size()) + " bytes is too large to carry");
  }
  if (context.size() + body.size() + head_room > max_payload()) {
    throw TooLarge("a message of " + std::to_string(context.size() + body.size()) +
                   " bytes and its head exceed the broker's max_payload of " + std::to_string(max_payload()));
  }
}

}  // namespace weft::cluster::detail
