#include "client/proxies.hpp"

#include <cstdlib>
#include <initializer_list>

#include "message/field_value.hpp"

namespace weft::http::client {
namespace {

std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value =
        std::getenv(name);  // NOLINT(concurrency-mt-unsafe): weft never writes the environment
    if (value != nullptr && *value != '\0') return value;
  }
  return "";
}

bool on_loopback(const Url& url) noexcept {
  const std::string_view authority = url.authority();
  const std::string_view host = authority.substr(0, authority.find(':'));
  return host == "localhost" || host.ends_with(".localhost") || authority.starts_with("[::1]") ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string_view::npos);
}

}  // namespace

// There is no HTTP_PROXY, because under CGI a request's header sets that.
Proxies::Proxies(const std::optional<std::string>& chosen)
    : for_http_(chosen.value_or(first_variable({"http_proxy", "all_proxy", "ALL_PROXY"}))),
      for_https_(chosen.value_or(first_variable({"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"}))),
      for_loopback_(chosen.value_or("")) {}

const std::string& Proxies::of(const Url& url) const noexcept {
  if (on_loopback(url)) return for_loopback_;
  return url.secure() ? for_https_ : for_http_;
}

bool Proxies::needs_tls(const Url& url) const noexcept {
  return url.secure() || starts_ignoring_case(of(url), "https:");
}

}  // namespace weft::http::client
