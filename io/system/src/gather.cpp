#include "gather.hpp"

#include <algorithm>

#include <weft/offload.hpp>

#include <weft/io/detail/output.hpp>
#include <weft/io/detail/work.hpp>

namespace weft::io {

std::optional<Bytes> gather(ext::FunctionRef<Bytes()> next, std::size_t limit) {
  Buffer all;
  for (Bytes more = next(); !more.empty(); more = next()) {
    if (more.size() > limit - all.size()) return std::nullopt;
    if (more.size() > all.room() && all.size() >= in_place_limit(Cost::copy)) {
      // Room that is never filled takes no memory, so it grows in long steps.
      blocking([&] {
        const Bytes held = all.take(all.size());
        reserve_output(all, std::min(limit, 4 * (held.size() + more.size())));
        all.append(held);
      });
    }
    all.append(more);
  }
  return all.take(all.size());
}

}  // namespace weft::io
