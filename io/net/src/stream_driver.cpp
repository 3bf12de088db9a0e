#include <weft/io/ext/stream_driver.hpp>

#include <poll.h>

#include "stream_socket.hpp"

namespace weft::io {

StreamDriver::StreamDriver(ByteStream stream) noexcept
    : transport_(StreamSocket::of(stream)), stream_(std::move(stream)) {
  StreamSocket::of(stream_).driver_ = this;
}

ProtocolTransport& StreamDriver::transport_of(const ByteStream& stream) noexcept {
  return StreamSocket::of(stream);
}

bool StreamDriver::peer_has_closed() const noexcept {
  pollfd hangup{.fd = transport_.fd(), .events = POLLRDHUP, .revents = 0};
  return poll(&hangup, 1, 0) > 0;
}

void StreamDriver::check_input() const {
  if (const int error = transport_.input_error()) StreamSocket::of(stream_).fail(error, "read from");
}

void StreamDriver::close() noexcept {
  transport_.close();
  stream_ = {};  // The reactor keeps the socket until `on_closed`.
}

ByteStream StreamDriver::release() noexcept {
  StreamSocket::of(stream_).driver_ = nullptr;
  return std::move(stream_);
}

}  // namespace weft::io
