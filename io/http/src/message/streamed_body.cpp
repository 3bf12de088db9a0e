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

Response StreamedBody::response(std::string_view type, StreamedBody streamed) {
  Response response;
  response.implied_type_ = type;
  attach(response, std::move(streamed));
  return response;
}

BodyFlow Response::stream() const {
  if (const StreamedBody* streamed = StreamedBody::of(*this)) return streamed->flow;
  return body_.empty() ? flow::empty<Bytes>() : flow::of(body_);
}

void Response::set_stream(const BodyFlow& pieces, std::optional<std::uint64_t> length) {
  const StreamedBody* old = StreamedBody::of(*this);
  if (old == nullptr) return StreamedBody::attach(*this, {pieces, length, Context::current(), std::nullopt});
  StreamedBody::attach(*this, {pieces, old->trailers ? std::nullopt : length, old->context, old->keep_alive,
                               old->trailers, old->flushes_head, old->long_lived});
}

Response& Response::set_trailers(std::function<Fields()> make) & {
  set_stream(stream());
  StreamedBody changed = *StreamedBody::of(*this);
  changed.trailers = nullptr;
  if (make) {
    changed.trailers = [make = std::move(make)] {
      Response checked;
      for (const auto& [name, value] : make()) checked.add_header(name, value);
      return Bytes(checked.headers().text());
    };
  }
  StreamedBody::attach(*this, std::move(changed));
  return *this;
}

Response& Response::flush_head() & {
  if (!is_streamed()) return *this;
  StreamedBody changed = *StreamedBody::of(*this);
  changed.flushes_head = true;
  StreamedBody::attach(*this, std::move(changed));
  return *this;
}

std::optional<std::uint64_t> Response::length() const noexcept {
  const StreamedBody* streamed = StreamedBody::of(*this);
  return streamed != nullptr ? streamed->length : body_.size();
}

}  // namespace weft::http
