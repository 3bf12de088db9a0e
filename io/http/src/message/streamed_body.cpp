#include "message/streamed_body.hpp"

#include <weft/flow/sources.hpp>

namespace weft::http {
namespace {

struct SharedStreamedBody final : ext::Counted {
  explicit SharedStreamedBody(StreamedBody&& held) : streamed(std::move(held)) {}
  const StreamedBody streamed;
};

}  // namespace

const StreamedBody* StreamedBody::of(const Response& response) noexcept {
  return response.is_streamed() ? &static_cast<const SharedStreamedBody&>(*response.attachment_).streamed
                                : nullptr;
}

void StreamedBody::attach(Response& response, StreamedBody streamed) {
  response.attachment_ = ext::Ref<ext::Counted>::adopt(new SharedStreamedBody(std::move(streamed)));
  response.is_streamed_ = true;
  response.body_ = {};
}

BodyFlow Response::stream() const {
  if (const StreamedBody* streamed = StreamedBody::of(*this)) return streamed->flow;
  return body_.empty() ? flow::empty<Bytes>() : flow::of(body_);
}

void Response::set_stream(const BodyFlow& pieces, std::optional<std::uint64_t> length) {
  const StreamedBody* old = StreamedBody::of(*this);
  StreamedBody::attach(*this, old != nullptr
                                  ? StreamedBody{pieces, length, old->context, old->keep_alive}
                                  : StreamedBody{pieces, length, Context::current(), std::nullopt});
}

std::optional<std::uint64_t> Response::length() const noexcept {
  const StreamedBody* streamed = StreamedBody::of(*this);
  return streamed != nullptr ? streamed->length : body_.size();
}

}  // namespace weft::http
