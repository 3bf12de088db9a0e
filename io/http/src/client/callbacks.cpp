// What libcurl calls during a transfer.
#include <system_error>

#include "client/session.hpp"
#include "client/transfer.hpp"

namespace weft::http::client {
namespace {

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
