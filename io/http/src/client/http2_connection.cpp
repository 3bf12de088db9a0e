#include "client/http2_connection.hpp"

#include <array>

#include <weft/errors.hpp>

namespace weft::http::client {
namespace {

using h2::check;
using h2::text_of;

/// What a server may send ahead of a reader. It fills a gigabit line over a round trip of 8 ms.
constexpr std::int32_t response_window = 1 << 20;

/// Only the streams' windows give backpressure.
constexpr std::int32_t all_responses_window = 1 << 30;

}  // namespace

struct Http2ClientConnection::ClientCallbacks {
  static Http2ClientConnection& self(void* user) noexcept {
    return *static_cast<Http2ClientConnection*>(user);
  }

  /// Calls `function` with the stream, if there is one, and turns an exception into an error code.
  template <class F>
  static int with_stream(void* user, std::int32_t id, F function) noexcept {
    auto* const stream =
        static_cast<Http2ClientStream*>(nghttp2_session_get_stream_user_data(self(user).nghttp2(), id));
    try {
      if (stream != nullptr) function(*stream);
      return 0;
    } catch (const BadResponse& error) {
      stream->lose({error.cause, error.what()}, Loss::final);
      return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;  // nghttp2 resets the stream, and skips the other fields.
    } catch (const std::exception& error) {
      self(user).failure_ = {Cause::closed, error.what()};
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
  }

  static int field(nghttp2_session* /*nghttp2*/, const nghttp2_frame* frame, const std::uint8_t* name,
                   std::size_t name_size, const std::uint8_t* value, std::size_t value_size,
                   std::uint8_t /*flags*/, void* user) noexcept {
    if (frame->hd.type != NGHTTP2_HEADERS)
      return NGHTTP2_ERR_CALLBACK_FAILURE;  // A push, which is forbidden.
    return with_stream(user, frame->hd.stream_id, [&](Http2ClientStream& stream) {
      stream.on_field({text_of(name, name_size), text_of(value, value_size)});
    });
  }

  static int data(nghttp2_session* /*nghttp2*/, std::uint8_t /*flags*/, std::int32_t id,
                  const std::uint8_t* bytes, std::size_t size, void* user) noexcept {
    self(user).unconsumed_ += size;
    return with_stream(user, id, [&](Http2ClientStream& stream) { stream.on_data(text_of(bytes, size)); });
  }

  static int received(nghttp2_session* /*nghttp2*/, const nghttp2_frame* frame, void* user) noexcept {
    const nghttp2_frame_hd& head = frame->hd;
    if (head.type == NGHTTP2_GOAWAY) {
      self(user).retire();
      if (const std::uint32_t error = frame->goaway.error_code; error != NGHTTP2_NO_ERROR)
        self(user).failure_ = {Cause::closed,
                               std::string("the server has gone away with ") + nghttp2_http2_strerror(error)};
    }
    if (head.type != NGHTTP2_HEADERS && head.type != NGHTTP2_DATA) return 0;
    self(user).reused_ = true;
    return with_stream(user, head.stream_id, [&](Http2ClientStream& stream) {
      if (head.type == NGHTTP2_HEADERS) stream.on_fields_end();
      stream.on_frame((head.flags & NGHTTP2_FLAG_END_STREAM) != 0);
    });
  }

  static int send_data(nghttp2_session* /*nghttp2*/, nghttp2_frame* frame, const std::uint8_t* head,
                       std::size_t size, nghttp2_data_source* /*source*/, void* user) noexcept {
    io::OutputQueue& output = self(user).output();
    const int result = with_stream(user, frame->hd.stream_id, [&](Http2ClientStream& stream) {
      output.copy(text_of(head, h2::frame_head_size));
      stream.pass_data(output, size);
    });
    return result == 0 && output.size() >= output_limit ? NGHTTP2_ERR_PAUSE : result;
  }

  static int sent(nghttp2_session* /*nghttp2*/, const nghttp2_frame* frame, void* user) noexcept {
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code != NGHTTP2_NO_ERROR) {
      self(user).failure_ = {Cause::protocol, std::string("the server's HTTP/2 is malformed: ") +
                                                  nghttp2_http2_strerror(frame->goaway.error_code)};
    }
    return 0;
  }

  static int closed(nghttp2_session* /*nghttp2*/, std::int32_t id, std::uint32_t error, void* user) noexcept {
    return with_stream(user, id, [&](Http2ClientStream& stream) {
      const std::unique_ptr<Http2ClientStream> owner(&stream);
      stream.unlink();
      --self(user).count_;
      stream.on_close(error);
    });
  }
};

std::unique_ptr<nghttp2_session, h2::Nghttp2Deleter> Http2ClientConnection::make_nghttp2() {
  const auto callbacks = h2::make(&nghttp2_session_callbacks_new, &nghttp2_session_callbacks_del);
  nghttp2_session_callbacks_set_on_header_callback(callbacks.get(), &ClientCallbacks::field);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks.get(), &ClientCallbacks::data);
  nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks.get(), &ClientCallbacks::received);
  nghttp2_session_callbacks_set_send_data_callback(callbacks.get(), &ClientCallbacks::send_data);
  nghttp2_session_callbacks_set_on_frame_send_callback(callbacks.get(), &ClientCallbacks::sent);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks.get(), &ClientCallbacks::closed);

  const auto option = h2::make_options();
  nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(option.get(), 1);
  nghttp2_session* made = nullptr;
  check(nghttp2_session_client_new3(&made, callbacks.get(), nullptr, option.get(), h2::pooled_allocator()));
  std::unique_ptr<nghttp2_session, h2::Nghttp2Deleter> nghttp2(made);

  const std::array<nghttp2_settings_entry, 2> settings{
      {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0}, {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, response_window}}};
  check(nghttp2_submit_settings(made, NGHTTP2_FLAG_NONE, settings.data(), settings.size()));
  check(nghttp2_session_set_local_window_size(made, NGHTTP2_FLAG_NONE, 0, all_responses_window));
  return nghttp2;
}

Http2ClientConnection::Http2ClientConnection(
    Origin& origin, ByteStream stream, std::unique_ptr<nghttp2_session, h2::Nghttp2Deleter> nghttp2) noexcept
    : ClientConnection(origin, std::move(stream)), nghttp2_(std::move(nghttp2)) {
  nghttp2_session_set_user_data(nghttp2_.get(), this);
}

RequestStream& Http2ClientConnection::open(Transfer& transfer) {
  auto* const stream = new Http2ClientStream(*this, transfer);
  streams_.push_back(*stream);
  ++count_;
  ++transfers_;
  if (silent_since_ == never) silent_since_ = now();
  if (nghttp2_session_check_request_allowed(nghttp2()) == 0) retired_ = true;  // The stream ids have run out.
  // Offering room here could start another request before this one is complete. `flush` does it.
  set_state(has_room() && Link<WithRoom>::linked(), false);
  return *stream;
}

bool Http2ClientConnection::has_room() const noexcept {
  return !retired_ &&
         count_ < nghttp2_session_get_remote_settings(nghttp2(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
}

bool Http2ClientConnection::is_silent() const noexcept {
  return now() >= options().connect_timeout.after(silent_since_);
}

void Http2ClientConnection::retire() noexcept {
  retired_ = true;
  set_state(false, false);
}

void Http2ClientConnection::on_input() noexcept {
  event_time_ = now();
  silent_since_ = never;
  const Bytes frames = input().take(input().size());
  in_nghttp2_ = true;
  ssize_t result = nghttp2_session_mem_recv(nghttp2(), reinterpret_cast<const std::uint8_t*>(frames.data()),
                                            frames.size());
  if (result >= 0 && unconsumed_ != 0)
    result = nghttp2_session_consume_connection(nghttp2(), std::exchange(unconsumed_, 0));
  in_nghttp2_ = false;
  if (result < 0)
    return shut(
        failure_.value_or(TransferFailure{Cause::protocol, nghttp2_strerror(static_cast<int>(result))}),
        Loss::final);
  if (input_ended()) return shut(failure_.value_or(input_failure()), reused_ ? Loss::stale : Loss::final);
  receive_up_to(Transfer::usual_window);
  flush();
}

void Http2ClientConnection::on_output() noexcept {
  // The server may have answered before it hung up, so the input decides how the transfers end.
  if (output_error() != 0) retired_ = true;
  if (retired_ || nghttp2_session_want_write(nghttp2()) != 0) flush();
}

void Http2ClientConnection::flush() noexcept {
  if (in_nghttp2_ || closing()) return;
  in_nghttp2_ = true;
  try {
    while (output().size() < output_limit && h2::write_frame(nghttp2(), output())) {
    }
  } catch (const std::exception& error) {
    return shut({Cause::closed, error.what()}, Loss::final);
  }
  in_nghttp2_ = false;
  send_output();
  update_state();
}

void Http2ClientConnection::update_state() noexcept {
  // Output that a server does not take would keep the runtime alive.
  const bool useless = transfers_ == 0 && (!has_room() || output().size() >= output_limit / 4);
  const bool over = nghttp2_session_want_read(nghttp2()) == 0 && nghttp2_session_want_write(nghttp2()) == 0;
  if (useless || over)
    return shut(failure_.value_or(TransferFailure{Cause::closed, "the server has gone away"}), Loss::final);
  set_state(has_room(), transfers_ == 0);
}

void Http2ClientConnection::shut(const TransferFailure& failure, Loss loss) noexcept {
  close();
  leave_pool();
  while (const std::unique_ptr<Http2ClientStream> stream{streams_.pop_front()})
    stream->lose(failure, stream->is_answered() ? Loss::final : loss);
}

ClientConnection& make_http2_connection(Origin& origin, ByteStream stream) {
  auto nghttp2 = Http2ClientConnection::make_nghttp2();
  return *new Http2ClientConnection(origin, std::move(stream), std::move(nghttp2));
}

}  // namespace weft::http::client
