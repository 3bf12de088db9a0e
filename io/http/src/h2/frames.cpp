// The calls into nghttp2, and back from it.
#include <algorithm>
#include <array>
#include <new>
#include <stdexcept>
#include <string>

#include "h2/exchange.hpp"
#include "h2/session.hpp"
#include "message/field_value.hpp"

namespace weft::http::h2 {
namespace {

/// What a client may send ahead of a handler. It fills a gigabit line over a round trip of 8 ms.
constexpr std::int32_t stream_window = 1 << 20;

/// Only the streams' windows give backpressure. DATA that `HeaderBlockGuard` drops is never returned to the
/// connection's window, so this is far larger than all of the streams' windows together.
constexpr std::int32_t connection_window = 1 << 30;

/// While this many frames wait to be sent, the client is not reading, and is not read.
constexpr std::size_t queued_frame_limit = 512;

/// How far past its limit a head is read, so that it can be answered. Each byte on the wire can stand for a
/// field of 4 KiB, and nghttp2 would check them all.
constexpr std::size_t head_excess = std::size_t{256} * 1024;

/// One reset more may make nghttp2 send a GOAWAY of its own, which calls requests unprocessed although they
/// go on to their handlers. So the connection is shut down gracefully first.
constexpr std::size_t most_resets = 1000;

/// Whether a field that nghttp2 has refused is gRPC's metadata, once its value has been trimmed.
bool is_metadata(std::string_view name, std::string_view value) noexcept {
  return is_token(name) && is_field_value(value) && !is_about_connection(name) &&
         !among(name, {"content-length", "host", "transfer-encoding"});
}

}  // namespace

struct Http2Session::Nghttp2Callbacks {
  /// Calls `function` with the session, and turns an exception into an error code for nghttp2.
  template <class F>
  static int guarded(void* user, F function) noexcept {
    Http2Session& session = *static_cast<Http2Session*>(user);
    try {
      function(session);
      return 0;
    } catch (...) {
      session.fail(std::current_exception());
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
  }

  static Http2Exchange* find(nghttp2_session* nghttp2, std::int32_t stream) noexcept {
    return static_cast<Http2Exchange*>(nghttp2_session_get_stream_user_data(nghttp2, stream));
  }

  static int begin_head(nghttp2_session* nghttp2, const nghttp2_frame* frame, void* user) noexcept {
    static_cast<Http2Session*>(user)->head_size_ = 0;
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST) return 0;
    return guarded(user, [&](Http2Session& session) {
      const std::int32_t stream = frame->hd.stream_id;
      // Resetting a stream frees its place but does not stop its handler, so those have a limit too.
      const bool is_full = session.count_ / 2 >= session.server().options.max_streams;
      // nghttp2 goes on opening streams until the final GOAWAY, which disowns them, has been sent.
      if (is_full || session.phase_ >= SessionPhase::draining)
        return check(nghttp2_submit_rst_stream(nghttp2, NGHTTP2_FLAG_NONE, stream, NGHTTP2_REFUSED_STREAM));
      session.opening_ = new Http2Exchange(session, stream);
      session.exchanges_.push_back(*session.opening_);
      ++session.count_;
      nghttp2_session_set_stream_user_data(nghttp2, stream, session.opening_);
    });
  }

  [[gnu::noinline]] static int trailer(std::int32_t stream, std::string_view name, std::string_view value,
                                       void* user) noexcept {
    return guarded(user, [&](Http2Session& session) {
      if (Http2Exchange* exchange = find(session.nghttp2(), stream)) exchange->on_trailer({name, value});
    });
  }

  static int field(nghttp2_session* nghttp2, const nghttp2_frame* frame, const std::uint8_t* name,
                   std::size_t name_size, const std::uint8_t* value, std::size_t value_size,
                   std::uint8_t /*flags*/, void* user) noexcept {
    Http2Session& self = *static_cast<Http2Session*>(user);
    self.head_size_ += name_size + value_size;
    if (self.head_size_ > head_excess &&
        self.head_size_ - head_excess > self.server().options.max_header_size) {
      nghttp2_submit_rst_stream(nghttp2, NGHTTP2_FLAG_NONE, frame->hd.stream_id, NGHTTP2_ENHANCE_YOUR_CALM);
      return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;  // nghttp2 then skips the other fields.
    }
    if (self.opening_ == nullptr || self.opening_->stream() != frame->hd.stream_id) {
      return trailer(frame->hd.stream_id, text_of(name, name_size), text_of(value, value_size), user);
    }
    return guarded(user, [&](Http2Session& session) {
      session.opening_->on_field({text_of(name, name_size), text_of(value, value_size)});
    });
  }

  /// HTTP/2 forbids spaces around a value. gRPC allows them in metadata, and its clients send them.
  static int invalid_field(nghttp2_session* nghttp2, const nghttp2_frame* frame, const std::uint8_t* name,
                           std::size_t name_size, const std::uint8_t* value, std::size_t value_size,
                           std::uint8_t flags, void* user) noexcept {
    Http2Session& self = *static_cast<Http2Session*>(user);
    const std::string_view bare = trim(text_of(value, value_size));
    if (self.opening_ == nullptr || self.opening_->stream() != frame->hd.stream_id ||
        !self.opening_->is_grpc() || !is_metadata(text_of(name, name_size), bare))
      return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;  // nghttp2 resets the stream.
    self.head_size_ += value_size - bare.size();
    return field(nghttp2, frame, name, name_size, reinterpret_cast<const std::uint8_t*>(bare.data()),
                 bare.size(), flags, user);
  }

  static int data(nghttp2_session* nghttp2, std::uint8_t /*flags*/, std::int32_t stream,
                  const std::uint8_t* bytes, std::size_t size, void* user) noexcept {
    return guarded(user, [&](Http2Session& session) {
      session.unconsumed_ += size;
      if (Http2Exchange* exchange = find(nghttp2, stream)) exchange->on_data(text_of(bytes, size));
    });
  }

  static int received(nghttp2_session* nghttp2, const nghttp2_frame* frame, void* user) noexcept {
    return guarded(user, [&](Http2Session& session) {
      const nghttp2_frame_hd& head = frame->hd;
      if (head.type == NGHTTP2_PING && (head.flags & NGHTTP2_FLAG_ACK) != 0 &&
          session.phase_ == SessionPhase::shutdown_announced) {
        session.send_final_goaway();
      }
      if (head.type == NGHTTP2_RST_STREAM && ++session.resets_ == most_resets) session.drain();
      if (head.type != NGHTTP2_HEADERS && head.type != NGHTTP2_DATA) return;
      Http2Exchange* const exchange = find(nghttp2, head.stream_id);
      if (exchange == nullptr) return;
      const bool last = (head.flags & NGHTTP2_FLAG_END_STREAM) != 0;
      if (exchange == std::exchange(session.opening_, nullptr)) {
        exchange->on_head(last);
      } else if (last) {
        exchange->on_body_end();
      }
    });
  }

  static int send_data(nghttp2_session* /*nghttp2*/, nghttp2_frame* /*frame*/, const std::uint8_t* head,
                       std::size_t size, nghttp2_data_source* source, void* user) noexcept {
    bool full = false;
    const int result = guarded(user, [&](Http2Session& session) {
      io::OutputQueue& output = session.transport_.output();
      output.copy(text_of(head, frame_head_size));
      static_cast<Http2Exchange*>(source->ptr)->pass_data(output, size);
      session.last_sent_ = session.event_time_;
      full = output.size() >= output_limit;
    });
    return full ? NGHTTP2_ERR_PAUSE : result;
  }

  static int sent(nghttp2_session* nghttp2, const nghttp2_frame* frame, void* user) noexcept {
    const nghttp2_frame_hd& head = frame->hd;
    // A ping follows the first GOAWAY. When its answer arrives, so has every request that the client sent
    // before it saw the GOAWAY.
    if (head.type == NGHTTP2_GOAWAY &&
        static_cast<Http2Session*>(user)->phase_ == SessionPhase::shutdown_announced) {
      return nghttp2_submit_ping(nghttp2, NGHTTP2_FLAG_NONE, nullptr);
    }
    const bool ends = head.type <= NGHTTP2_HEADERS && (head.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    if (!ends || nghttp2_session_get_stream_remote_close(nghttp2, head.stream_id) != 0) return 0;
    if (Http2Exchange* const exchange = find(nghttp2, head.stream_id)) {
      exchange->linger();
      static_cast<Http2Session*>(user)->arm_by(exchange->deadline());
    }
    return 0;
  }

  static int closed(nghttp2_session* nghttp2, std::int32_t stream, std::uint32_t /*error*/,
                    void* /*user*/) noexcept {
    if (Http2Exchange* exchange = find(nghttp2, stream)) exchange->on_stream_closed();
    return 0;
  }
};

void Http2Session::open_nghttp2() {
  const auto callbacks = make(&nghttp2_session_callbacks_new, &nghttp2_session_callbacks_del);
  nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks.get(), &Nghttp2Callbacks::begin_head);
  nghttp2_session_callbacks_set_on_header_callback(callbacks.get(), &Nghttp2Callbacks::field);
  nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks.get(), &Nghttp2Callbacks::invalid_field);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks.get(), &Nghttp2Callbacks::data);
  nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks.get(), &Nghttp2Callbacks::received);
  nghttp2_session_callbacks_set_send_data_callback(callbacks.get(), &Nghttp2Callbacks::send_data);
  nghttp2_session_callbacks_set_on_frame_send_callback(callbacks.get(), &Nghttp2Callbacks::sent);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks.get(), &Nghttp2Callbacks::closed);

  const auto option = make_options();
  nghttp2_session* made = nullptr;
  check(nghttp2_session_server_new3(&made, callbacks.get(), this, option.get(), pooled_allocator()));
  nghttp2_.reset(made);

  const auto most_streams =
      static_cast<std::uint32_t>(std::min<std::size_t>(server().options.max_streams, INT32_MAX));
  const std::array<nghttp2_settings_entry, 3> settings{
      {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, most_streams},
       {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, stream_window},
       {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1}}};
  check(nghttp2_submit_settings(made, NGHTTP2_FLAG_NONE, settings.data(), settings.size()));
  check(nghttp2_session_set_local_window_size(made, NGHTTP2_FLAG_NONE, 0, connection_window));
}

void Http2Session::receive() {
  io::Buffer& input = transport_.input();
  if (!input.empty()) {
    if (nghttp2_session_get_outbound_queue_size(nghttp2()) >= queued_frame_limit) return;
    const std::int32_t held = guard_.held();
    guard_.pass(input, [this](std::string_view frames) {
      // nghttp2 fails only for a client that floods it, and otherwise consumes everything.
      const auto* bytes = reinterpret_cast<const std::uint8_t*>(frames.data());
      if (nghttp2_session_mem_recv(nghttp2(), bytes, frames.size()) < 0) transport_.close();
      return !transport_.closing();
    });
    if (transport_.closing()) return;
    if (unconsumed_ != 0) check(nghttp2_session_consume_connection(nghttp2(), std::exchange(unconsumed_, 0)));
    if (guard_.held() != held) held_since_ = event_time_;
    if (guard_.withheld() != 0) send_final_goaway();
  }
  transport_.receive_up_to(guard_.held() != 0 ? HeaderBlockGuard::most_held : ServerTransport::high_water);
}

void Http2Session::send() {
  io::OutputQueue& output = transport_.output();
  if (phase_ == SessionPhase::lingering) return;
  while (output.size() < output_limit && !transport_.closing() && write_frame(nghttp2(), output)) {
  }
  if (!output.empty()) transport_.send_output();
}

}  // namespace weft::http::h2
