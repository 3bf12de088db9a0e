#include "http/server/shard.hpp"

#include <weft/cancel.hpp>

#include "http/h1/connection.hpp"

namespace weft::http {

void Shard::run(Site& site) {
  site_ = &site;
  try {
    drained_.future().wait();
  } catch (...) {
    draining_ = true;
    for (Member& member : members_) member.abort();
    check_drained();
    shield([&] { drained_.future().wait(); });
    throw;
  }
}

void Shard::adopt(io::Fd fd, const Address& peer) noexcept {
  if (site_ == nullptr || draining_) return;
  try {
    h1::Connection::open(*this, std::move(fd), peer);
  } catch (...) {
    report_error("http connection from " + peer.text(), std::current_exception());
  }
}

void Shard::drain() noexcept {
  draining_ = true;
  for (Member& member : members_) member.drain();
  check_drained();
}

void Shard::remove(Member& member) noexcept {
  member.unlink();
  check_drained();
}

void Shard::check_drained() noexcept {
  if (draining_ && members_.empty()) drained_.set_value();
}

}  // namespace weft::http
