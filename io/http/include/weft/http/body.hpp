#pragma once

#include <weft/flow/detail/body.hpp>
#include <weft/io/bytes.hpp>

namespace weft {

template <class T, class Body>
class Flow;

namespace http {

/// `Flow<Bytes>`, for which `<weft/http.hpp>` or `<weft/flow.hpp>` must be included.
using BodyFlow = Flow<Bytes, flow::detail::AnyBody<Bytes>>;

}  // namespace http
}  // namespace weft
