#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "http/h1/connection.hpp"
#include "http/h1/writer.hpp"
#include "http/message/inflow.hpp"
#include "http/server/call.hpp"

namespace weft::http::h1 {

/// A request while its handler runs: the framing of its response, and of its body if that is streamed. It
/// lives on the handler's stack.
class Connection::Exchange final : Responder, Inflow::Source {
 public:
  Exchange(Connection& connection, Message& request, const Endpoint& endpoint, Ticket ticket) noexcept
      : connection_(connection),
        request_(request),
        call_(connection.shard().site(), endpoint, std::move(ticket)) {
    connection.exchange_ = this;
  }
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange() {
    connection_.exchange_ = nullptr;
    if (inflow_) inflow_->detach();
  }

  /// Before `run`: the body is still to come, and the handler takes it from the connection's input.
  void stream_body();

  /// Waits until the response is in the connection's output.
  void run() {
    if (connection_.input_ended() || connection_.shard().draining()) [[unlikely]]
      notice();
    call_.run(request_, *this);
  }

  /// Passes on whatever has happened to the connection.
  void notice() noexcept;

  Call& call() noexcept { return call_; }

 private:
  void send_whole(const Response& response) override;
  void send_head(const Response& response) override;
  void send_piece(const Bytes& piece) override;
  void send_end(bool complete) override;
  bool has_room() noexcept override { return connection_.output().size() < high_water; }

  std::optional<Bytes> take() override;
  Bytes take_arrived();
  bool skip_body() noexcept;
  bool is_cut_off() const noexcept { return connection_.input_ended() || connection_.closing(); }

  Connection& connection_;
  Message& request_;
  Call call_;
  ext::Ref<Inflow> inflow_;
  std::unique_ptr<ChunkReader> chunks_;
  Framing framing_ = Framing::length;
  bool in_body_ = false;  ///< Some of the request's body has not been taken.
};

}  // namespace weft::http::h1
