// libcurl's side of a transfer: its options, and what it calls.
#include <algorithm>
#include <climits>
#include <system_error>

#include "http/client/session.hpp"
#include "http/client/transfer.hpp"

namespace weft::http::client {
namespace {

constexpr long buffer_size = 100L << 10;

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

Cause cause_of(CURLcode code) noexcept {
  switch (code) {
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY: return Cause::resolve;
    case CURLE_COULDNT_CONNECT:
    case CURLE_PROXY: return Cause::connect;
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_PEER_FAILED_VERIFICATION: return Cause::tls;
    case CURLE_OPERATION_TIMEDOUT: return Cause::timeout;
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_FAIL_REWIND:
    case CURLE_HTTP2_STREAM: return Cause::closed;
    default: return Cause::protocol;
  }
}

constexpr const char* not_repeated =
    "the server closed the connection without an answer, and this request is not safe to send again";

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

Transfer* Transfer::of(CURL* easy) noexcept {
  void* self = nullptr;
  curl_easy_getinfo(easy, CURLINFO_PRIVATE, &self);
  return static_cast<Transfer*>(self);
}

// While its sending is paused, libcurl gives no other sign that the server has hung up.
void Transfer::on_unwatched() noexcept {
  if (producer_ != nullptr && paused_ == CURLPAUSE_SEND && !head_.complete())
    refuse(Cause::closed, "the server closed the connection before it had the whole request");
}

// When a connection that it has reused closes without an answer, libcurl sends the request again on a new
// one, even a POST. This is the only call in between.
int Transfer::on_connected(void* self, char* /*peer*/, char* /*local*/, int /*peer_port*/,
                           int /*local_port*/) noexcept {
  auto& transfer = *static_cast<Transfer*>(self);
  if (transfer.connected_ && !transfer.repeatable_) {
    transfer.refuse(Cause::closed, not_repeated);
    return CURL_PREREQFUNC_ABORT;
  }
  transfer.connected_ = true;
  transfer.last_progress_ = now();
  transfer.notify();
  return CURL_PREREQFUNC_OK;
}

int Transfer::on_progress(void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t sent) noexcept {
  auto& transfer = *static_cast<Transfer*>(self);
  if (std::exchange(transfer.sent_, sent) != sent) transfer.last_progress_ = now();
  return 0;
}

std::size_t Transfer::on_header(char* data, std::size_t, std::size_t size, void* self) noexcept {
  auto& transfer = *static_cast<Transfer*>(self);
  Head& head = transfer.head_;
  if (const std::size_t limit = transfer.options_.max_header_size; head.size() + size > limit) {
    transfer.refuse(Cause::too_large, "the headers are larger than " + std::to_string(limit) + " bytes");
    return CURL_WRITEFUNC_ERROR;
  }
  head.add_line({data, size});
  if (head.complete() || head.status() == 0) transfer.last_progress_ = now();
  if (head.complete()) transfer.notify();
  return size;
}

std::size_t Transfer::on_body(char* data, std::size_t, std::size_t size, void* self) noexcept {
  auto& transfer = *static_cast<Transfer*>(self);
  io::Buffer& received = transfer.received_;
  if (received.size() >= transfer.window_) {
    // Nobody reads before the request has been sent, and a server that is held back would not take the rest.
    if (transfer.producer_ != nullptr && transfer.wants_upload()) {
      transfer.refuse(Cause::too_large, "more than " + std::to_string(transfer.window_) +
                                            " bytes of the response came before the request had been sent");
      return CURL_WRITEFUNC_ERROR;
    }
    transfer.paused_ |= CURLPAUSE_RECV;
    return CURL_WRITEFUNC_PAUSE;
  }
  // libcurl passes on what it has read in pieces of this size, so more is likely to follow.
  if (size == CURL_MAX_WRITE_SIZE && received.room() < size) received.reserve(buffer_size + size);
  received.append({data, size});
  transfer.last_progress_ = now();
  transfer.notify();
  return size;
}

std::size_t Transfer::on_room(char* data, std::size_t, std::size_t room, void* self) noexcept {
  auto& transfer = *static_cast<Transfer*>(self);
  io::Buffer& unsent = transfer.unsent_;
  if (unsent.empty() && !transfer.produced_) {
    transfer.paused_ |= CURLPAUSE_SEND;
    return CURL_READFUNC_PAUSE;
  }
  const std::size_t size = unsent.view().copy(data, room);
  unsent.consume(size);
  transfer.notify();
  return size;
}

void Transfer::finish(CURLcode code) noexcept {
  Cause cause = cause_of(code);
  // Nothing has been sent, as when a proxy refuses.
  if (!connected_ && (cause == Cause::closed || cause == Cause::protocol)) cause = Cause::connect;
  if (code == CURLE_OK) {
    // libcurl takes the end of the connection for the end of the head.
    if (!head_.complete()) refuse(Cause::closed, "the connection was closed within the response's head");
  } else if (connected_ && !repeatable_ && (cause <= Cause::tls || code == CURLE_SEND_FAIL_REWIND)) {
    // It was the second try that failed. To say so would suggest that nothing has been sent.
    refuse(Cause::closed, not_repeated);
  } else if (cause == Cause::timeout) {
    refuse(cause, no_connection());
  } else {
    std::string why = error_text_[0] != '\0' ? error_text_.data() : curl_easy_strerror(code);
    // libcurl quotes a proxy's URL that it cannot use, with the password.
    if (const std::string& proxy = session_.proxies().of(url_); proxy.find('@') != std::string::npos) {
      if (const std::size_t at = why.find(proxy.substr(0, proxy.rfind('@'))); at != std::string::npos)
        why.replace(at, proxy.rfind('@'), "...");
    }
    long number = 0;
    if (cause == Cause::connect) curl_easy_getinfo(easy(), CURLINFO_OS_ERRNO, &number);
    if (number != 0) why += " (" + std::generic_category().message(static_cast<int>(number)) + ')';
    refuse(cause, std::move(why));
  }
  end();
}

}  // namespace weft::http::client
