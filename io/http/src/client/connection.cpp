#include "client/connection.hpp"

#include "client/connection_pool.hpp"

namespace weft::http::client {

ClientConnection::ClientConnection(Origin& origin, ByteStream stream) noexcept
    : StreamDriver(std::move(stream)), origin_(origin) {
  origin_.add(*this);
}

const ClientOptions& ClientConnection::options() const noexcept { return origin_.pool().options(); }

void ClientConnection::set_state(bool has_room, bool unused) noexcept {
  ConnectionPool& pool = origin_.pool();
  if (unused != is_unused()) {
    if (unused) unused_since_ = now();
    unused ? pool.add_unused(*this) : pool.remove_unused(*this);
  }
  if (!has_room) {
    Link<WithRoom>::unlink();
  } else if (!Link<WithRoom>::linked()) {
    origin_.offer(*this);
  }
  if (is_unused()) pool.limit_unused();
}

void ClientConnection::leave_pool() noexcept {
  set_state(false, false);
  origin_.remove(*this);
}

TransferFailure ClientConnection::input_failure() const noexcept {
  try {
    check_input();
    return {Cause::closed, "the server has closed the connection"};
  } catch (const tls::Error& error) {
    return {error.cause() == tls::Cause::truncated ? Cause::closed : Cause::tls, error.what()};
  } catch (const std::exception& error) {
    return {Cause::closed, error.what()};
  }
}

}  // namespace weft::http::client
