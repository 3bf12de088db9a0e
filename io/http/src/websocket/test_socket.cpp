// A WebSocket for `TestClient`. It has the server's own handshake and send queue. A task takes the place of
// the connection, so nothing here needs real I/O or real time.
#include <deque>

#include <weft/cancel.hpp>
#include <weft/errors.hpp>
#include <weft/http/test_client.hpp>
#include <weft/task.hpp>

#include "websocket/upgrade.hpp"

namespace weft::ws {

class TestSession final : public http::HandlerOwner, ext::Runnable {
 public:
  TestSession(std::shared_ptr<http::ServerState> server, WebSocketConfig config)
      : Runnable([](Runnable& self) noexcept { static_cast<TestSession&>(self).flush(); }),
        server_(std::move(server)),
        config_(std::move(config)) {
    socket_.queue_ = ext::Ref<SendQueue>::adopt(new SendQueue(
        Role::server, *this, outcome_, config_.max_send_queue, config_.subprotocol, server_->budget));
    task_ = spawn([this] { run(); });
  }

  ~TestSession() {
    queue().close({.code = Close::lost, .reason = "the connection has ended"});
    inbox_.clear();
    if (run_context_ != nullptr) run_context_->cancel();
    shield([&] {
      task_.wait();
      while (queue().is_flush_posted()) changed_.wait({"a WebSocket's last frames"});
    });
  }

  void send(const Message& message) {
    if (!farewell_ && queue().is_open()) inbox_.push_back(message);
    changed_.notify_all();
  }

  std::optional<Message> receive() {
    checkpoint();
    while (!unread_.empty() || !ended_ || queue().is_flush_posted()) {
      if (unread_.empty()) {
        changed_.wait({"a WebSocket's message"});
      } else if (ReceivedFrame frame = take_frame(); frame.opcode < Opcode::close) {
        return frame.opcode == Opcode::text ? Message::text(frame.payload) : Message::binary(frame.payload);
      }
    }
    return std::nullopt;
  }

  Close close(Close farewell) {
    if (!farewell_) farewell_ = std::move(farewell);
    changed_.notify_all();
    queue().set_unsent(0);
    task_.wait();
    return outcome_;
  }

 private:
  SendQueue& queue() const noexcept { return *socket_.queue_; }
  const http::ServerState* server() const noexcept override { return server_.get(); }
  ext::Label label() const noexcept override { return {"websocket"}; }

  void run() {
    const ContextGuard guard(config_.context);
    {
      ext::RunContext run_context(*this, this);
      run_context_ = &run_context;
      call([&] { config_.handlers->on_open(socket_); });
      while (queue().is_open()) call([&] { handle_next(); });
      run_context_ = nullptr;
    }
    outcome_.clean = outcome_.code != Close::lost;
    const ext::RunContext run_context(*this, this);
    finish_handlers(*this, config_.handlers, socket_, &outcome_);
    ended_ = true;
    changed_.notify_all();
  }

  void call(ext::FunctionRef<void()> step) {
    try {
      step();
    } catch (...) {
      if (!this_task::cancelled()) report_error("websocket", std::current_exception());
      queue().close({.code = Close::internal_error});
    }
  }

  void handle_next() {
    if (inbox_.empty()) {
      if (farewell_) return queue().close(*farewell_);
      changed_.wait({"a WebSocket's message"});
      return;
    }
    Message message = std::move(inbox_.front());
    inbox_.pop_front();
    if (message.bytes().size() > config_.max_message_size) return queue().close({.code = Close::too_big});
    config_.handlers->on_message(socket_, std::move(message));
  }

  void flush() noexcept {
    io::OutputQueue frames;
    queue().collect(frames);
    for (io::Pieces pieces; !frames.empty();) {
      const iovec piece = frames.front(pieces)[0];
      unread_.append({static_cast<const char*>(piece.iov_base), piece.iov_len});
      frames.consume(piece.iov_len);
    }
    queue().set_unsent(farewell_ ? 0 : unread_.size());
    changed_.notify_all();
  }

  ReceivedFrame take_frame() {
    ReceivedFrame frame = take_written_frame(unread_);
    queue().set_unsent(farewell_ ? 0 : unread_.size());
    return frame;
  }

  const std::shared_ptr<http::ServerState> server_;
  WebSocketConfig config_;
  Close outcome_;
  Socket socket_;
  std::deque<Message> inbox_;
  std::optional<Close> farewell_;  ///< The client's close frame, which follows the inbox.
  io::Buffer unread_;              ///< The server's frames.
  ext::Notify changed_;
  ext::RunContext* run_context_ = nullptr;
  bool ended_ = false;
  Task<> task_;
};

}  // namespace weft::ws

namespace weft::http {

TestSocket::TestSocket(Response response, std::unique_ptr<ws::TestSession> session) noexcept
    : response_(std::move(response)), session_(std::move(session)) {}
TestSocket::TestSocket(TestSocket&& other) noexcept = default;
TestSocket::~TestSocket() = default;

void TestSocket::send(const ws::Message& message) const {
  if (session_) session_->send(message);
}

std::optional<ws::Message> TestSocket::receive() const {
  return session_ ? session_->receive() : std::nullopt;
}

ws::Close TestSocket::close(int code, std::string reason) const {
  if (!session_) return {.code = ws::Close::lost};
  return session_->close({.code = code, .reason = std::move(reason)});
}

TestSocket TestClient::websocket(TestRequest request) const {
  request.headers.insert(request.headers.end(), {{"Connection", "Upgrade"},
                                                 {"Upgrade", "websocket"},
                                                 {"Sec-WebSocket-Version", "13"},
                                                 {"Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA=="}});
  Response response = send(request);
  if (response.status() != 101) return {std::move(response), nullptr};
  auto* const upgrade = dynamic_cast<ws::WebSocketUpgrade*>(Upgrade::of(response));
  if (upgrade == nullptr) throw std::logic_error("a TestClient takes only the WebSockets of ws::upgrade");
  return {response, std::make_unique<ws::TestSession>(server_, upgrade->take_config())};
}

}  // namespace weft::http
