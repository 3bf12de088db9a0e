#include "settings.hpp"

#include <libpq-fe.h>

#include <algorithm>
#include <memory>
#include <stdexcept>

namespace weft::postgres::detail {
namespace {

constexpr std::size_t npos = std::string_view::npos;

/// libpq's reasons quote the settings, and a badly written password may be in any part of them.
[[noreturn]] void refuse_settings(std::string_view settings, std::string reason) {
  reason.resize(std::min(reason.size(), reason.find('\n')));
  if (settings.find('@') != npos || settings.find("password") != npos) {
    if (reason.starts_with("missing \"=\"")) reason = "a word has no =";
    reason.resize(std::min(reason.size(), reason.find_first_of(":\"")));
    reason.resize(reason.find_last_not_of(' ') + 1);
    reason += "; percent-encode a password in a URI, and put it in single quotes elsewhere";
  }
  throw std::invalid_argument("bad settings for PostgreSQL: " + reason);
}

}  // namespace

Settings::Settings(std::string_view given) {
  constexpr std::string_view blank = " \t\r\n";
  given.remove_prefix(std::min(given.find_first_not_of(blank), given.size()));
  text = given.substr(0, given.find_last_not_of(blank) + 1);
  if (text.find('\0') != npos) refuse_settings({}, "they have a NUL byte");

  char* error = nullptr;
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> parsed(
      PQconninfoParse(text.c_str(), &error), PQconninfoFree);
  const std::unique_ptr<char, void (*)(void*)> reason(error, PQfreemem);
  if (!parsed) refuse_settings(text, reason ? reason.get() : "out of memory");
  for (const PQconninfoOption* option = parsed.get(); option->keyword != nullptr; ++option) {
    if (option->val == nullptr) continue;
    const std::string_view name = option->keyword;
    const std::string_view value = option->val;
    // An @ or a / in a URI's password moves the rest of it into the host or the port.
    if (name == "host" && value.find_first_of("@/") != 0 && value.find('@') != npos)
      refuse_settings(text, "the host has an @");
    if (name == "port" && value.find_first_not_of("0123456789, ") != npos)
      refuse_settings(text, "the port is no number");
    if (name == "host") host = value;
    if (name == "dbname") database = value;
  }
}

}  // namespace weft::postgres::detail
