#include "migration.hpp"

#include <poll.h>

#include <array>
#include <boost/container_hash/hash.hpp>
#include <span>

namespace weft::cluster::detail {
namespace {

/// An echo proves only that two brokers know of a subscription. Any third broker is given this much longer.
constexpr std::chrono::milliseconds margin(20);

constexpr std::string_view begin_echo = "migration begins";
constexpr std::string_view end_echo = "migration ends";

}  // namespace

bool Migration::run(std::chrono::nanoseconds heartbeat) {
  const auto wait_margin = [&] { exchange_until([] { return false; }, now() + margin); };
  // No echo passes between brokers that are not of one cluster.
  bool joined = false;
  for (const TimePoint limit = now() + 2 * heartbeat;
       !joined && old_.open() && next_.open() && now() < limit;) {
    send_echo(begin_echo);
    joined = exchange_until([&] { return echoed_ == begin_echo; }, now() + margin);
  }
  wait_margin();
  if (!next_.open()) return false;

  const TimePoint limit = now() + 4 * heartbeat;
  send_echo(end_echo);
  exchange_until([&] { return !old_.open() || !old_.backlog(); }, limit);
  old_.end_writing();
  exchange_until([&] { return !old_.open() && (!joined || echoed_ == end_echo); }, limit);
  wait_margin();
  return true;
}

void Migration::send_echo(std::string_view text) { old_.put({.to = echo_, .body = std::string(text)}); }

bool Migration::exchange_until(ext::FunctionRef<bool()> done, TimePoint deadline) {
  for (;;) {
    old_.write();
    next_.write();
    if (done()) return true;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - now()).count();
    if (left <= 0) return false;
    const auto watch = [](const BrokerConnection& connection) {
      return pollfd{connection.open() ? connection.descriptor() : -1, connection.events(), 0};
    };
    std::array watched{watch(old_), watch(next_)};
    poll(watched.data(), watched.size(), static_cast<int>(left));
    const std::size_t known = from_next.size();
    if ((watched[0].revents & ~POLLOUT) != 0) old_.read(from_old);
    if ((watched[1].revents & ~POLLOUT) != 0) next_.read(from_next);
    for (const InboundFrame& frame : std::span(from_next).subspan(known)) {
      if (frame.is_echo() && (frame.payload == begin_echo || frame.payload == end_echo))
        echoed_ = frame.payload.view();
    }
  }
}

void DuplicateFilter::drop_from(std::vector<InboundFrame>& frames) {
  if (digests_.empty()) return;
  std::erase_if(frames,
                [&](const InboundFrame& frame) { return !digests_.extract(digest_of(frame)).empty(); });
}

std::size_t DuplicateFilter::digest_of(const InboundFrame& frame) noexcept {
  std::size_t digest = std::hash<std::string_view>()(frame.payload);
  boost::hash_combine(digest, frame.from);
  boost::hash_combine(digest, frame.subscription);
  boost::hash_combine(digest, frame.endpoint);
  return digest;
}

}  // namespace weft::cluster::detail
