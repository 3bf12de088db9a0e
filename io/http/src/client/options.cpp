// What libcurl is told of a transfer.
#include <algorithm>
#include <climits>

#include "client/session.hpp"
#include "client/transfer.hpp"

namespace weft::http::client {
namespace {

template <class Value>
void set(CURL* easy, CURLoption option, Value value) {
  if (const CURLcode code = curl_easy_setopt(easy, option, value); code != CURLE_OK) {
    throw std::runtime_error(std::string("libcurl refused ") + curl_easy_option_by_id(option)->name + ": " +
                             curl_easy_strerror(code));
  }
}

/// `delay` in whole `Unit`s, where zero would mean no limit.
template <class Unit>
long count(Delay delay) {
  return std::clamp<long>(std::chrono::duration_cast<Unit>(delay.length()).count(), 1, INT_MAX);
}

}  // namespace

Easy Transfer::make_easy(const ClientOptions& options) {
  Easy owner(curl_easy_init());
  CURL* easy = owner.get();
  if (easy == nullptr) throw std::bad_alloc();
  set(easy, CURLOPT_NOSIGNAL, 1L);
  // Leaves a thread that is still resolving a name to end by itself. Otherwise cancelling would join it.
  set(easy, CURLOPT_QUICK_EXIT, 1L);
  set(easy, CURLOPT_CONNECTTIMEOUT_MS, count<std::chrono::milliseconds>(options.connect_timeout));
  set(easy, CURLOPT_MAXAGE_CONN, count<std::chrono::seconds>(options.idle_timeout));
  set(easy, CURLOPT_TCP_KEEPALIVE, 1L);
  set(easy, CURLOPT_BUFFERSIZE, buffer_size);
  set(easy, CURLOPT_USERAGENT, "weft");
  set(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  // libcurl would read the authorities on the loop, for each connection. The session has them instead.
  for (const CURLoption option : {CURLOPT_CAINFO, CURLOPT_CAPATH, CURLOPT_PROXY_CAINFO, CURLOPT_PROXY_CAPATH})
    set(easy, option, nullptr);
  set(easy, CURLOPT_SSL_CTX_FUNCTION, &Session::on_tls_context);
  set(easy, CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
  set(easy, CURLOPT_PROXY_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
  // The environment makes no exceptions from a proxy that the program has chosen.
  if (options.proxy) set(easy, CURLOPT_NOPROXY, "");
  set(
      easy, CURLOPT_OPENSOCKETFUNCTION, +[](void*, curlsocktype, curl_sockaddr* address) {
        return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
      });
  set(easy, CURLOPT_PREREQFUNCTION, &on_connected);
  set(easy, CURLOPT_XFERINFOFUNCTION, &on_progress);
  set(easy, CURLOPT_HEADERFUNCTION, &on_header);
  set(easy, CURLOPT_WRITEFUNCTION, &on_body);
  set(easy, CURLOPT_READFUNCTION, &on_room);
  return owner;
}

// The handle may have served another request, so whatever differs between requests is set for each.
void Transfer::describe(const Attempt& attempt) {
  CURL* easy = easy_.get();
  for (const CURLoption option : {CURLOPT_PRIVATE, CURLOPT_PREREQDATA, CURLOPT_XFERINFODATA,
                                  CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_READDATA}) {
    set(easy, option, this);
  }
  set(easy, CURLOPT_SSL_CTX_DATA, &session_);
  if (session_.proxies().needs_tls(url_)) {
    for (const CURLoption option : {CURLOPT_SSL_VERIFYPEER, CURLOPT_PROXY_SSL_VERIFYPEER})
      set(easy, option, long{session_.verifies()});
    for (const CURLoption option : {CURLOPT_SSL_VERIFYHOST, CURLOPT_PROXY_SSL_VERIFYHOST})
      set(easy, option, session_.verifies() ? 2L : 0L);
  }
  set(easy, CURLOPT_FORBID_REUSE, long{options_.max_idle_connections == 0});
  set(easy, CURLOPT_ERRORBUFFER, error_text_.data());
  set(easy, CURLOPT_HTTPHEADER, request_headers_.get());
  set(easy, CURLOPT_PROXY, session_.proxies().of(url_).c_str());

  if (const std::string_view credentials = attempt.credentials(); credentials.empty()) {
    set(easy, CURLOPT_URL, url_.text().c_str());
  } else {
    const std::size_t host_at = url_.origin().size() - url_.authority().size();
    set(easy, CURLOPT_URL, std::string(url_.text()).insert(host_at, std::string(credentials) + '@').c_str());
  }

  const bool http2 = options_.http2 && url_.secure();
  set(easy, CURLOPT_HTTP_VERSION, long{http2 ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_1_1});
  // A burst of requests waits to see whether one connection can carry them all.
  set(easy, CURLOPT_PIPEWAIT, long{http2});

  const Payload* body = attempt.body();
  set(easy, CURLOPT_POSTFIELDS, nullptr);
  set(easy, CURLOPT_HTTPGET, 1L);
  set(easy, CURLOPT_CUSTOMREQUEST, body == nullptr && method_ == "GET" ? nullptr : method_.c_str());
  set(easy, CURLOPT_NOPROGRESS, long{body == nullptr});
  if (body == nullptr) {
    if (method_ == "HEAD") set(easy, CURLOPT_NOBODY, 1L);
  } else if (body->producer()) {
    set(easy, CURLOPT_UPLOAD, 1L);
    set(easy, CURLOPT_INFILESIZE_LARGE, body->size() ? static_cast<curl_off_t>(*body->size()) : -1);
  } else {
    payload_ = body->bytes();
    set(easy, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(payload_.size()));
    set(easy, CURLOPT_POSTFIELDS, payload_.data());
  }
}

}  // namespace weft::http::client
