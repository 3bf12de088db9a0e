#include <stdexcept>
#include <string>

#include <weft/http/websocket.hpp>
#include <weft/io/detail/utf8.hpp>

#include "websocket/send_queue.hpp"

namespace weft::ws {
namespace {

void require_utf8(std::string_view text) {
  if (!io::is_utf8(text)) throw std::invalid_argument("text for a WebSocket must be UTF-8");
}

}  // namespace

Message Message::text(Bytes utf8) {
  require_utf8(utf8);
  return {std::move(utf8), true};
}

Socket::Socket() noexcept = default;
Socket::Socket(const Socket& other) noexcept = default;
Socket::Socket(Socket&& other) noexcept = default;
Socket::~Socket() = default;

Socket& Socket::operator=(Socket other) noexcept {
  queue_ = std::move(other.queue_);
  return *this;
}

bool Socket::send(const Message& message) const {
  return queue_ && queue_->send(message.is_text() ? Opcode::text : Opcode::binary, message.bytes());
}

bool Socket::send(std::string_view utf8) const {
  const bool is_kept = utf8.size() > io::OutputQueue::usual_block;
  return send(Message::text(is_kept ? Bytes(utf8) : io::Buffer::borrow(utf8)));
}

bool Socket::send(const Bytes& bytes) const { return queue_ && queue_->send(Opcode::binary, bytes); }

bool Socket::wait_for_room() const {
  const Socket kept = *this;
  if (kept.queue_) kept.queue_->wait_for_room();
  return kept.is_open();
}

void Socket::close(int code, std::string_view reason) const {
  if (!is_close_code(code)) {
    throw std::invalid_argument("a WebSocket cannot be closed with the code " + std::to_string(code) +
                                ": an application's own are from 4000 to 4999");
  }
  require_utf8(reason);
  if (!queue_) return;
  queue_->stop_handling();
  queue_->close({.code = code, .reason = std::string(reason)});
}

bool Socket::is_open() const noexcept { return queue_ && queue_->is_open(); }
std::size_t Socket::queued() const noexcept { return queue_ ? queue_->queued() : 0; }
std::string_view Socket::subprotocol() const noexcept { return queue_ ? queue_->subprotocol() : ""; }

}  // namespace weft::ws
