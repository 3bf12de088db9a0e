// A simulated TCP socket or Unix socket: a listener, or the holder of one end of a connection.
#include <algorithm>
#include <deque>

#include "simulated/endpoint.hpp"
#include "simulated/socket.hpp"

namespace weft::io::simulated {
namespace {

class StreamSocket final : public Socket {
 public:
  StreamSocket(Internet& internet, const Host& host, int family)
      : Socket(internet, host, family, SOCK_STREAM) {}

  void adopt(std::shared_ptr<Endpoint> end) {
    end_ = std::move(end);
    address_ = end_->address();
    end_->attach(readiness);
  }

  int listen(int backlog) override {
    if (!is_bound_) return -EINVAL;
    backlog_ = static_cast<unsigned>(backlog);
    const std::string place = family() == AF_UNIX
                                  ? address_.path_text()
                                  : address_.ip.address().host() + ", port " + std::to_string(address_.port);
    internet_.network.simulation().record(host_, "listens on " + place);
    return 0;
  }

  int accept(std::shared_ptr<Socket>& accepted, SocketAddress& peer) override {
    if (!backlog_) return -EINVAL;
    if (queue_.empty()) return -EAGAIN;
    const auto socket = std::make_shared<StreamSocket>(internet_, host_, family());
    peer = queue_.front()->peer_address();
    socket->adopt(std::move(queue_.front()));
    queue_.pop_front();
    accepted = socket;
    return 0;
  }

  int connect(const SocketAddress& peer) override {
    if (end_) return end_->handshake_result();
    const SocketAddress to = destination(peer);
    const Host* const server = internet_.network.route(host_, to.ip);
    if (server == nullptr) return -ENETUNREACH;
    SocketAddress from = to;
    if (family() == AF_UNIX) {
      const std::vector<Socket*> found = internet_.bindings_of(host_).find(SOCK_STREAM, to);
      if (found.empty()) return to.path.starts_with('\0') ? -ECONNREFUSED : -ENOENT;
      if (static_cast<StreamSocket*>(found.front())->is_full()) return -EAGAIN;
    } else {
      from = {.ip = source_for(to.ip), .port = internet_.bindings_of(host_).free_port(SOCK_STREAM)};
      if (from.port == 0) return -EADDRNOTAVAIL;
    }
    adopt(Endpoint::connect(internet_.network, {host_, from}, {*server, to}, acceptor_at(*server, to)));
    if (family() != AF_UNIX) return -EINPROGRESS;
    internet_.network.settle();
    return end_->handshake_result();
  }

  int shutdown() override {
    if (end_) return end_->end_output();
    if (!backlog_) return -ENOTCONN;
    backlog_.reset();
    unbind();
    for (const std::shared_ptr<Endpoint>& end : std::exchange(queue_, {})) end->close(true);
    readiness.signal(EPOLLHUP);
    return 0;
  }

  void close() override {
    if (end_) return end_->close(options.resets_on_close);
    shutdown();
  }

  ssize_t receive(std::span<char> room, SocketAddress& /*from*/) override {
    return end_ ? end_->receive(room) : -ENOTCONN;
  }
  ssize_t send(std::span<const iovec> pieces, const SocketAddress* /*to*/) override {
    return end_ ? end_->send(pieces) : -EPIPE;
  }
  std::size_t unread() const noexcept override { return end_ ? end_->unread() : 0; }
  std::size_t unacknowledged() const noexcept override { return end_ ? end_->unacknowledged() : 0; }

 private:
  bool is_full() const noexcept { return backlog_ && queue_.size() > *backlog_; }

  /// The listener that answers a SYN is the one that gets the connection.
  Endpoint::Acceptor acceptor_at(const Host& server, const SocketAddress& to) const {
    return [&internet = internet_, &server, to](Endpoint::Enqueue& enqueue) {
      std::vector<Socket*> found = internet.bindings_of(server).find(SOCK_STREAM, to);
      if (found.empty()) return Endpoint::Admission::refused;
      std::erase_if(found, [](const Socket* socket) { return socket->options.drops_handshakes; });
      if (found.empty()) return Endpoint::Admission::dropped;
      auto& listener = static_cast<StreamSocket&>(*found[internet.network.simulation().choose(found.size())]);
      if (listener.is_full()) return Endpoint::Admission::dropped;
      enqueue = [weak = listener.weak_from_this()](std::shared_ptr<Endpoint> end) {
        const auto alive = std::static_pointer_cast<StreamSocket>(weak.lock());
        if (!alive || !alive->backlog_) return false;
        alive->queue_.push_back(std::move(end));
        alive->readiness.signal(EPOLLIN);
        return true;
      };
      return Endpoint::Admission::accepted;
    };
  }

  std::shared_ptr<Endpoint> end_;
  std::optional<std::size_t> backlog_;  ///< Set while it listens.
  std::deque<std::shared_ptr<Endpoint>> queue_;
};

}  // namespace

std::shared_ptr<Socket> make_stream_socket(Internet& internet, const Host& host, int family) {
  return std::make_shared<StreamSocket>(internet, host, family);
}

std::array<std::shared_ptr<Socket>, 2> make_socket_pair(Internet& internet, const Host& host) {
  const auto near = std::make_shared<StreamSocket>(internet, host, AF_UNIX);
  const auto far = std::make_shared<StreamSocket>(internet, host, AF_UNIX);
  const Endpoint::Side side{host, {.path = "a socket pair"}};
  near->adopt(
      Endpoint::connect(internet.network, side, side, [socket = far.get()](Endpoint::Enqueue& enqueue) {
        enqueue = [socket](std::shared_ptr<Endpoint> end) {
          socket->adopt(std::move(end));
          return true;
        };
        return Endpoint::Admission::accepted;
      }));
  internet.network.settle();
  return {near, far};
}

}  // namespace weft::io::simulated
