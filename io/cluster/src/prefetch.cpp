#include "prefetch.hpp"

#include <algorithm>

namespace weft::cluster::detail {
namespace {

constexpr int heartbeats_before_expiry = 2;

/// JetStream counts a message's subjects too.
constexpr std::size_t subjects_room = 4096;

std::string last_part(std::size_t index) { return ".pull" + std::to_string(index); }

}  // namespace

void Prefetch::open(NodeEndpoint& consumer) {
  address_ = consumer.address() + '.';
  for (std::size_t i = 0; i < pulls_.size(); ++i) {
    pulls_[i].subscription = transport_.subscribe(consumer, address_ + '*' + last_part(i));
  }
}

void Prefetch::receive(const InboundFrame& frame) {
  const auto pull = std::ranges::find(pulls_, frame.subscription, &Pull::subscription);
  if (pull == pulls_.end()) return;
  if (!frame.from.empty()) {
    pull->left -= pull->left > 0;
    pull->delivered = true;
  } else if (frame.no_responders || frame.status_subject == pull->from) {
    pull->left = 0;
  }
  if (frame.no_responders) return;
  awaits_response_ = false;
  unanswered_ = 0;
}

void Prefetch::on_heartbeat() {
  if (awaits_response_ && transport_.caught_up()) ++unanswered_;
  for (Pull& pull : pulls_) {
    if (transport_.last_echo() >= pull.heartbeat + heartbeats_before_loss) pull.left = 0;
  }
}

void Prefetch::pull(Amount held) {
  if (!transport_.connected() || held.bytes > limit_.bytes / 2) return;
  const std::uint64_t batch = (limit_.messages + 1) / 2;
  for (std::size_t i = 0; i < pulls_.size(); ++i) {
    Pull& pull = pulls_[i];
    if (held.messages + pulls_[0].left + pulls_[1].left + batch > limit_.messages) return;
    // A broker that refuses each pull at once is asked once in a heartbeat.
    if (pull.left > 0 || (!pull.delivered && pull.heartbeat == transport_.heartbeat_number())) continue;
    pull = {pull.subscription, address_ + std::to_string(++made_) + last_part(i), batch,
            transport_.heartbeat_number(), false};
    awaits_response_ = true;
    const std::uint64_t bytes =
        std::max<std::uint64_t>(limit_.bytes / 4, transport_.max_payload() + subjects_room);
    transport_.post({.to = subject_,
                     .from = pull.from,
                     .body = R"({"batch":)" + std::to_string(batch) + R"(,"max_bytes":)" +
                             std::to_string(bytes) + R"(,"expires":)" +
                             std::to_string(transport_.heartbeats(heartbeats_before_expiry).count()) + '}'});
  }
}

}  // namespace weft::cluster::detail
