#include "http/message/status.hpp"

#include <array>
#include <cstdio>
#include <ctime>
#include <utility>

namespace weft::http {

// `strftime` would follow the locale.
std::string_view current_date() noexcept {
  thread_local struct {
    std::time_t second = 0;
    std::array<char, 96> text{};
  } cache;
  if (const std::time_t second = std::time(nullptr); std::exchange(cache.second, second) != second) {
    std::tm parts{};
    gmtime_r(&second, &parts);
    std::snprintf(cache.text.data(), cache.text.size(), "%.3s, %02d %.3s %04d %02d:%02d:%02d GMT",
                  &"SunMonTueWedThuFriSat"[3 * parts.tm_wday], parts.tm_mday,
                  &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * parts.tm_mon], 1900 + parts.tm_year,
                  parts.tm_hour, parts.tm_min, parts.tm_sec);
  }
  return {cache.text.data(), date_size};
}

}  // namespace weft::http
