// The WebSocket routes of bench/http/server.cpp on Boost.Beast, on one thread. Usage: beast PORT
//
// It is set up for speed: no locks, a concrete executor, callbacks, no compression, no timers, one frame for
// each message, and one copy of a broadcast message for all members.
#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <unordered_set>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/websocket.hpp>

// A completion handler starts the next operation, which only looks like recursion.
// NOLINTBEGIN(misc-no-recursion)
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using asio::ip::tcp;
using beast::error_code;
using Executor = asio::io_context::executor_type;
using Socket = asio::basic_stream_socket<tcp, Executor>;
using Acceptor = asio::basic_socket_acceptor<tcp, Executor>;

struct Message {
  std::string bytes;
  bool is_text;
};

class Session;
using Room = std::unordered_set<Session*>;

class Session : public std::enable_shared_from_this<Session> {
 public:
  Session(Socket socket, Room& room) : stream_(std::move(socket)), room_(room) {
    stream_.next_layer().set_option(tcp::no_delay(true));
    stream_.auto_fragment(false);
  }
  ~Session() { room_.erase(this); }

  void start() {
    auto request = std::make_shared<beast::http::request<beast::http::empty_body>>();
    beast::http::async_read(stream_.next_layer(), buffer_, *request,
                            [self = shared_from_this(), request](error_code error, std::size_t) {
                              if (!error) self->upgrade(*request);
                            });
  }

 private:
  void upgrade(const beast::http::request<beast::http::empty_body>& request) {
    echoes_ = request.target() == "/ws/echo";
    stream_.async_accept(request, [self = shared_from_this()](error_code error) {
      if (error) return;
      if (!self->echoes_) self->room_.insert(self.get());
      self->read();
    });
  }

  void read() {
    buffer_.clear();
    stream_.async_read(buffer_, [self = shared_from_this()](error_code error, std::size_t) {
      if (!error) self->echoes_ ? self->echo() : self->broadcast();
    });
  }

  void echo() {
    stream_.text(stream_.got_text());
    stream_.async_write(buffer_.data(), [self = shared_from_this()](error_code error, std::size_t) {
      if (!error) self->read();
    });
  }

  void broadcast() {
    const auto message = std::make_shared<const Message>(
        Message{beast::buffers_to_string(buffer_.data()), stream_.got_text()});
    for (Session* member : room_) {
      member->queue_.push_back(message);
      if (member->queue_.size() == 1) member->write_queue();
    }
    read();
  }

  void write_queue() {
    const Message& message = *queue_.front();
    stream_.text(message.is_text);
    stream_.async_write(asio::buffer(message.bytes),
                        [self = shared_from_this()](error_code error, std::size_t) {
                          if (error) return;
                          self->queue_.pop_front();
                          if (!self->queue_.empty()) self->write_queue();
                        });
  }

  beast::websocket::stream<Socket, false> stream_;
  beast::flat_buffer buffer_;
  Room& room_;
  std::list<std::shared_ptr<const Message>> queue_;  // An empty deque would cost an idle socket 0.5 kB.
  bool echoes_ = false;
};

void accept(Acceptor& acceptor, Room& room) {
  acceptor.async_accept([&](error_code error, Socket socket) {
    if (!error) std::make_shared<Session>(std::move(socket), room)->start();
    accept(acceptor, room);
  });
}

}  // namespace
// NOLINTEND(misc-no-recursion)

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  Room room;
  asio::io_context context(BOOST_ASIO_CONCURRENCY_HINT_UNSAFE);
  Acceptor acceptor(context,
                    {asio::ip::address_v4::loopback(), static_cast<std::uint16_t>(std::stoi(argv[1]))});
  accept(acceptor, room);
  context.run();
}
