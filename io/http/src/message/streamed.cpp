#include "message/streamed.hpp"

#include <weft/flow/sources.hpp>

namespace weft::http {
namespace {

struct Holder final : ext::Counted {
  explicit Holder(Streamed&& held) : streamed(std::move(held)) {}
  const Streamed streamed;
};

}  // namespace

const Streamed* Streamed::of(const Response& response) noexcept {
  return response.is_streamed() ? &static_cast<const Holder&>(*response.sequel_).streamed : nullptr;
}

void Streamed::attach(Response& response, Streamed streamed) {
  response.sequel_ = ext::Ref<ext::Counted>::adopt(new Holder(std::move(streamed)));
  response.is_streamed_ = true;
  response.body_ = {};
}

BodyFlow Response::stream() const {
  if (const Streamed* streamed = Streamed::of(*this)) return streamed->flow;
  return body_.empty() ? flow::empty<Bytes>() : flow::of(body_);
}

void Response::set_stream(const BodyFlow& pieces, std::optional<std::uint64_t> length) {
  const Streamed* old = Streamed::of(*this);
  Streamed::attach(*this, old != nullptr ? Streamed{pieces, length, old->context, old->keep_alive}
                                         : Streamed{pieces, length, Context::current(), std::nullopt});
}

std::optional<std::uint64_t> Response::length() const noexcept {
  const Streamed* streamed = Streamed::of(*this);
  return streamed != nullptr ? streamed->length : body_.size();
}

}  // namespace weft::http
