#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "h1/connection.hpp"
#include "h1/writer.hpp"
#include "message/body_reader.hpp"
#include "server/handler_call.hpp"

namespace weft::http::h1 {

/// One request and its response, while the handler runs. It frames the response, and reads the request's body
/// if that is still to come. It lives on the handler's stack.
class Http1Connection::Http1Exchange final : ResponseSink, BodySource {
 public:
  Http1Exchange(Http1Connection& connection, ParsedRequest& request, const RouteEndpoint& endpoint) noexcept
      : connection_(connection),
        request_(request),
        call_(connection.worker().server(), endpoint, request),
        charge_(*connection.worker().server().budget) {
    connection.exchange_ = this;
  }
  Http1Exchange(const Http1Exchange&) = delete;
  Http1Exchange& operator=(const Http1Exchange&) = delete;
  ~Http1Exchange() {
    connection_.exchange_ = nullptr;
    if (body_reader_) body_reader_->detach();
  }

  /// Call this before `run` if all of the body is in the connection's input. Throws `Error`.
  void take_whole_body() {
    charge_whole(request_.length);
    request_.set_body(connection_.input().take_large(request_.length));
  }

  /// Call this before `run` otherwise. The body is then read when a filter or the handler asks for it. Throws
  /// `Error`.
  void expect_body();

  bool awaits_body() const noexcept { return in_body_; }

  /// Runs the filters and the handler on this stack, and writes the response to the connection's output.
  void run() {
    if (connection_.input_ended() || connection_.worker().draining()) [[unlikely]]
      forward_events();
    call_.run(*this);
  }

  /// Tells the handler and the body's reader what has happened to the connection.
  void forward_events() noexcept;

  HandlerCall& call() noexcept { return call_; }

 private:
  void send_whole(const Response& response) override;
  void send_interim(int status, Headers headers) override;
  void send_head(const Response& response) override;
  void send_piece(const Bytes& piece) override;
  void send_trailers(const Bytes& lines) override;
  void send_end(bool complete) override;
  bool has_room() noexcept override { return connection_.output().size() < high_water; }
  bool is_transparent() const noexcept override { return !connection_.secure(); }
  // While a handler runs, only a failed send or the handler's own end closes the connection.
  int idle_socket() noexcept override {
    return connection_.sending() || connection_.closing() ? -1 : connection_.fd();
  }

  std::optional<Bytes> take() override;
  std::optional<Bytes> collect() override;
  Bytes take_trailers() override { return chunks_ ? chunks_->take_trailers() : Bytes(); }
  std::uint64_t progress() const noexcept override { return consumed_ + connection_.input().size(); }
  bool blocks_others() const noexcept override { return charge_.blocks_others(); }
  std::optional<Bytes> collect_chunks();
  std::optional<Bytes> collect_length();
  /// A small body that is complete is never refused.
  void charge_whole(std::size_t size) {
    if (size > MemoryBudget::small && !charge_.try_resize(size)) throw no_memory();
  }
  Bytes take_arrived();
  std::uint64_t most_skipped() const noexcept;
  bool skip_body(std::uint64_t limit) noexcept;
  bool is_cut_off() const noexcept { return connection_.input_ended() || connection_.closing(); }

  Http1Connection& connection_;
  ParsedRequest& request_;
  HandlerCall call_;
  MemoryCharge charge_;         ///< For the body.
  std::uint64_t consumed_ = 0;  ///< The input that `collect_chunks` has taken.
  ext::Ref<BodyReader> body_reader_;
  std::unique_ptr<ChunkReader> chunks_;
  Framing framing_ = Framing::length;
  bool was_collected_ = false;
  bool in_body_ = false;  ///< Some of the request's body has not been taken.
};

}  // namespace weft::http::h1
