// An HTTP/1.1 connection, which carries one request at a time.
#include <optional>

#include "client/origin.hpp"
#include "h1/parser.hpp"
#include "h1/writer.hpp"
#include "message/syntax.hpp"

namespace weft::http::client {
namespace {

class Http1ClientConnection final : public ClientConnection, RequestStream {
 public:
  Http1ClientConnection(Origin& origin, ByteStream stream) noexcept
      : ClientConnection(origin, std::move(stream)) {}

  RequestStream& open(Transfer& transfer) override {
    set_state(false, false);
    try {
      write_head(transfer.attempt());
    } catch (...) {
      shut_unused();
      throw;
    }
    transfer_ = &transfer;
    head_reader_ = ResponseHeadReader(transfer.attempt().method() == "HEAD");
    reading_ = Reading::head;
    request_ended_ = false;
    return *this;
  }

  void shut(const TransferFailure& failure, Loss loss) noexcept override {
    Transfer* const transfer = std::exchange(transfer_, nullptr);
    if (transfer != nullptr) transfer->keep_body(transfer->buffered());
    close();
    leave_pool();
    if (transfer != nullptr) transfer->on_stream_lost(failure, loss);
  }

 private:
  /// What comes next in the response.
  enum class Reading : std::uint8_t { head, length, chunks, until_close, nothing };

  template <class... Parts>
  void put(const Parts&... parts) {
    (output().copy(parts), ...);
  }

  void write_head(const Attempt& attempt) {
    const ProxyServer* const proxy = origin().dialer().forwarding_proxy();
    put(attempt.method(), " ");
    if (proxy != nullptr && attempt.target().starts_with('/')) put(attempt.url().origin());
    put(attempt.target(), " HTTP/1.1\r\nHost: ", attempt.authority(), "\r\n");
    if (proxy != nullptr) put(proxy->authorization_line);
    attempt.for_each_header([this](Header header) { put(header.name, ": ", header.value, "\r\n"); });
    if (attempt.forwarding() != nullptr) put(attempt.forwarding()->headers.text());
    const Payload* const body = attempt.body();
    sends_chunks_ = body != nullptr && (!body->size() || attempt.has_trailers());
    if (sends_chunks_) {
      put("Transfer-Encoding: chunked\r\n");
    } else if (body != nullptr) {
      put("Content-Length: ", Digits(*body->size()).text(), "\r\n");
    }
    put("\r\n");
    keep_alive_ = !attempt.closes();
  }

  void write(const Bytes& piece) override {
    sends_chunks_ ? h1::write_chunk(output(), piece) : output().share(piece);
  }

  void end(std::string_view trailer_lines) override {
    request_ended_ = true;
    if (sends_chunks_) put("0\r\n", trailer_lines, "\r\n");
  }

  void flush() noexcept override {
    send_output();
    if (reading_ == Reading::nothing) finish_if_done();
  }

  std::size_t unsent() const noexcept override { return output().size(); }
  bool can_be_refused() const noexcept override { return false; }
  void abandon(bool /*stalled*/) noexcept override {
    transfer_ = nullptr;
    shut_unused();
  }

  void resume() noexcept override {
    const bool body_is_input = reading_ == Reading::length || reading_ == Reading::until_close;
    const bool full = reading_ != Reading::nothing && transfer_->buffered() >= transfer_->window();
    receive_up_to(full ? 0 : body_is_input ? transfer_->window() : input().size() + Transfer::usual_window);
  }

  void on_output() noexcept override {
    if (transfer_ == nullptr) return;
    // The server may have answered before it hung up, so the input decides how the transfer ends.
    if (output_error() != 0) transfer_->refuse_upload();
    if (!output().empty() || !request_ended_) transfer_->note_progress(now());
    transfer_->notify();
    if (reading_ == Reading::nothing) finish_if_done();
  }

  void on_input() noexcept override {
    if (transfer_ == nullptr) return input().empty() && !input_ended() ? rest() : shut_unused();
    try {
      if (reading_ == Reading::head && read_head() == 101) return upgrade();
      read_body();
    } catch (const BadResponse& error) {
      return shut({error.cause, error.what()}, Loss::final);
    } catch (const Error& error) {
      return shut({error.status() == 400 ? Cause::protocol : Cause::too_large, error.what()}, Loss::final);
    } catch (const std::exception& error) {
      return shut({Cause::closed, error.what()}, Loss::final);
    }
    if (reading_ == Reading::nothing && finish_if_done()) return;
    if (input_ended()) return lose_stream();
    transfer_->note_progress(now());
    transfer_->notify();
    resume();
  }

  /// Returns the status, or zero if the head has not all arrived.
  int read_head() {
    Http1ResponseHead head;
    if (!head_reader_.read(input(), options().max_header_size, head, transfer_->attempt().forwarding()))
      return 0;
    if (head.status == 101 && !transfer_->attempt().upgrades())
      throw BadResponse("the server has switched protocols unasked");
    if (!head.has_body(transfer_->method())) {
      head.length = 0;
      head.chunked = false;
    }
    keep_alive_ = keep_alive_ && head.keep_alive;
    reading_ = head.chunked ? Reading::chunks : head.length ? Reading::length : Reading::until_close;
    length_ = head.length.value_or(0);
    if (head.chunked) {
      chunks_.emplace(SIZE_MAX, std::min<std::size_t>(options().max_header_size, INT32_MAX),
                      [this](Bytes piece) {
                        transfer_->add_body(chunks_->take_body());
                        transfer_->add_large_piece(std::move(piece));
                      });
    } else {
      transfer_->read_body_from(input());
    }
    const int status = head.status;
    transfer_->on_head(std::move(head));
    return status;
  }

  void read_body() {
    if (reading_ == Reading::length) {
      const std::uint64_t left = length_ - transfer_->taken();
      if (input().size() >= left) end_response(left, {});
    } else if (reading_ == Reading::chunks) {
      const bool complete = chunks_->read(input());
      transfer_->add_body(chunks_->take_body());
      if (complete) end_response(0, std::string(chunks_->take_trailers()));
    } else if (reading_ == Reading::until_close && input_ended()) {
      check_input();
      end_response(input().size(), {});
    }
    if (reading_ == Reading::nothing && !input().empty()) {
      keep_alive_ = false;
      input().clear();
    }
  }

  void end_response(std::size_t body_in_input, std::string trailer_lines) noexcept {
    transfer_->keep_body(body_in_input);
    transfer_->on_response_end(std::move(trailer_lines));
    chunks_.reset();
    reading_ = Reading::nothing;
  }

  /// For a complete response: ends the transfer, unless the server still takes the request's body.
  bool finish_if_done() noexcept {
    const bool all_sent = request_ended_ && output().empty() && output_error() == 0;
    if (!all_sent && transfer_->wants_upload()) return false;
    std::exchange(transfer_, nullptr)->on_stream_end();
    reused_ = true;
    all_sent&& keep_alive_ && !input_ended() ? rest() : shut_unused();
    return true;
  }

  void rest() noexcept {
    receive_up_to(Transfer::usual_window);
    set_state(true, true);
  }

  void lose_stream() noexcept {
    const bool unanswered = reading_ == Reading::head && input().empty() && !head_reader_.has_skipped();
    TransferFailure failure = input_failure();
    if (!unanswered) failure.why = "the response is cut short: " + failure.why;
    shut(failure, reused_ && unanswered ? Loss::stale : Loss::final);
  }

  void upgrade() noexcept {
    end_response(0, {});
    transfer_->on_upgrade(release());
    transfer_->on_stream_end();
    leave_pool();
    delete this;
  }

  Transfer* transfer_ = nullptr;
  ResponseHeadReader head_reader_;
  std::optional<h1::ChunkReader> chunks_;
  std::uint64_t length_ = 0;
  Reading reading_ = Reading::head;
  bool sends_chunks_ = false;
  bool request_ended_ = false;
  bool keep_alive_ = true;
  bool reused_ = false;
};

}  // namespace

ClientConnection& make_http1_connection(Origin& origin, ByteStream stream) {
  return *new Http1ClientConnection(origin, std::move(stream));
}

}  // namespace weft::http::client
