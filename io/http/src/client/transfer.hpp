// One request and its response. libcurl's callbacks (callbacks.cpp) move bytes and note what has happened;
// the caller's side (transfer.cpp) sleeps until that is what it waits for. Either pauses libcurl when the
// other is behind, which leaves the socket unread or unwritten.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include <weft/cancel.hpp>
#include <weft/ext/notify.hpp>

#include <weft/io/ext/buffer.hpp>
#include "client/attempt.hpp"
#include "client/engine.hpp"
#include "client/head.hpp"

namespace weft::http::client {

class Session;

/// Only the engine's loop may touch it, one task at a time, unless it has ended. Destroying it before its end
/// drops the connection, or the stream on HTTP/2. Waiting functions throw `ClientError`.
class Transfer : public ext::Link<>, public ext::Pooled {
 public:
  /// `deadline` is when `ClientOptions::timeout` runs out.
  Transfer(Session& session, const Attempt& attempt, TimePoint deadline);
  ~Transfer() { end(); }

  /// Sends the request, and waits for the head of the response.
  Head& exchange(const Attempt& attempt);

  /// Waits for the next piece of the body, which is empty at the end.
  Bytes read();

  /// Waits for all of the body.
  Bytes read_all(std::size_t limit);

  /// Waits a little for a body that nobody wants, so that the connection can be kept.
  void skip_body();

  TimePoint deadline() const noexcept { return deadline_; }
  void lift_deadline() noexcept { deadline_ = never; }

  // For the engine.

  /// Null for a handle of libcurl's own.
  static Transfer* of(CURL* easy) noexcept;
  CURL* easy() const noexcept { return easy_.get(); }
  void finish(CURLcode code) noexcept;

  /// libcurl has stopped watching the socket.
  void on_unwatched() noexcept;

  /// Notes a failure, unless there is one already. In a callback of libcurl's, too.
  void refuse(Cause cause, std::string why) noexcept;

  /// Refuses and ends. Not in a callback.
  void fail(Cause cause, std::string why) noexcept;

 private:
  static constexpr long buffer_size = 100L << 10;  ///< What libcurl reads at once.

  /// How many bytes may wait in either direction before their source is paused.
  static constexpr std::size_t usual_window = std::size_t{256} << 10;

  struct Failure {
    Cause cause;
    std::string why;
  };

  static Easy make_easy(const ClientOptions& options);
  void describe(const Attempt& attempt);

  static int on_connected(void* self, char* peer, char* local, int peer_port, int local_port) noexcept;
  static int on_progress(void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t sent) noexcept;
  static std::size_t on_header(char* data, std::size_t, std::size_t size, void* self) noexcept;
  static std::size_t on_body(char* data, std::size_t, std::size_t size, void* self) noexcept;
  static std::size_t on_room(char* data, std::size_t, std::size_t room, void* self) noexcept;

  void upload(const Payload& payload);
  void write(std::string_view piece);
  bool wants_upload() const noexcept {
    return linked() && !failure_ && (!head_.complete() || head_.status() < 300);
  }
  void resume(int directions) noexcept;

  /// Sleeps until `ready` holds or the transfer has ended.
  void await(ext::FunctionRef<bool()> ready);
  void sleep_until(TimePoint deadline, ext::FunctionRef<bool()> ready);
  void time_out(TimePoint at) noexcept;
  std::string no_connection() const;
  void notify() noexcept;
  void end() noexcept;
  void throw_if_failed() const;

  Session& session_;
  const ClientOptions& options_;
  Engine& engine_;  ///< It may be gone once the transfer has ended.
  const std::string method_;
  const Url url_;
  const bool repeatable_;
  const HeaderList request_headers_;
  Easy easy_;

  TimePoint deadline_;
  TimePoint last_progress_;
  bool connected_ = false;  ///< The request has begun to leave.
  int paused_ = CURLPAUSE_CONT;
  std::optional<Failure> failure_;
  std::array<char, CURL_ERROR_SIZE> error_text_{};

  ext::Notify progress_;
  const ext::FunctionRef<bool()>* awaited_ = nullptr;  ///< Valid while `progress_` has a waiter.

  Bytes payload_;  ///< A body that is not streamed.
  io::Buffer unsent_;
  curl_off_t sent_ = 0;
  bool produced_ = false;            ///< Nothing more will be added to `unsent_`.
  CancelScope* producer_ = nullptr;  ///< Set while a streamed body is being made.

  Head head_;
  io::Buffer received_;
  std::size_t window_ = usual_window;
};

}  // namespace weft::http::client
