#include "message/status.hpp"

#include <ctime>
#include <utility>

#include <weft/ext/simulation.hpp>

#include "message/field_value.hpp"

namespace weft::http {

std::string_view current_date() noexcept {
  thread_local struct {
    std::time_t second = 0;
    DateText text{};
  } cache;
  if (const std::time_t second = std::chrono::system_clock::to_time_t(ext::wall_clock());
      std::exchange(cache.second, second) != second)
    format_date(second, cache.text);
  return {cache.text.data(), date_size};
}

}  // namespace weft::http
