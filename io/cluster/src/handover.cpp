#include "handover.hpp"

#include <poll.h>

#include <array>
#include <boost/container_hash/hash.hpp>
#include <span>

namespace weft::cluster::detail {
namespace {

/// An echo speaks for two brokers. Any third is given this much longer.
constexpr std::chrono::milliseconds margin(20);

constexpr std::string_view first_echo = "handover begins";
constexpr std::string_view last_echo = "handover ends";

}  // namespace

bool Handover::run(std::chrono::nanoseconds beat) {
  const auto wait_margin = [&] { exchange_until([] { return false; }, now() + margin); };
  // No echo passes between brokers that are not of one cluster.
  bool joined = false;
  for (const TimePoint limit = now() + 2 * beat; !joined && old_.open() && next_.open() && now() < limit;) {
    send_echo(first_echo);
    joined = exchange_until([&] { return echoed_ == first_echo; }, now() + margin);
  }
  wait_margin();
  if (!next_.open()) return false;

  const TimePoint limit = now() + 4 * beat;
  send_echo(last_echo);
  exchange_until([&] { return !old_.open() || !old_.backlog(); }, limit);
  old_.end_writing();
  exchange_until([&] { return !old_.open() && (!joined || echoed_ == last_echo); }, limit);
  wait_margin();
  return true;
}

void Handover::send_echo(std::string_view word) { old_.put({.to = echo_, .body = std::string(word)}); }

bool Handover::exchange_until(ext::FunctionRef<bool()> done, TimePoint deadline) {
  for (;;) {
    old_.write();
    next_.write();
    if (done()) return true;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - now()).count();
    if (left <= 0) return false;
    const auto watch = [](const Connection& connection) {
      return pollfd{connection.open() ? connection.descriptor() : -1, connection.events(), 0};
    };
    std::array watched{watch(old_), watch(next_)};
    poll(watched.data(), watched.size(), static_cast<int>(left));
    const std::size_t known = from_next.size();
    if ((watched[0].revents & ~POLLOUT) != 0) old_.read(from_old);
    if ((watched[1].revents & ~POLLOUT) != 0) next_.read(from_next);
    for (const Frame& frame : std::span(from_next).subspan(known)) {
      if (frame.is_echo() && (frame.payload == first_echo || frame.payload == last_echo))
        echoed_ = frame.payload.view();
    }
  }
}

void Repeats::drop_from(std::vector<Frame>& frames) {
  if (digests_.empty()) return;
  std::erase_if(frames, [&](const Frame& frame) { return !digests_.extract(digest_of(frame)).empty(); });
}

std::size_t Repeats::digest_of(const Frame& frame) noexcept {
  std::size_t digest = std::hash<std::string_view>()(frame.payload);
  boost::hash_combine(digest, frame.from);
  boost::hash_combine(digest, frame.subscription);
  boost::hash_combine(digest, frame.endpoint);
  return digest;
}

}  // namespace weft::cluster::detail
