#include "appender.hpp"

#include <charconv>

#include <weft/ext/at_exit.hpp>

namespace weft::cluster::detail {
namespace {

/// The most that is on its way to the brokers, which queue without a limit.
constexpr std::size_t most_posted_appends = 4096;
constexpr std::size_t most_posted_bytes = std::size_t{8} << 20;

/// While this many appends are on their way, a new one waits for the next acknowledgement or a full batch.
/// That saves waking the I/O thread for each.
constexpr std::size_t appends_before_batching = 32;
constexpr std::size_t appends_in_batch = 256;

std::exception_ptr moved_error(const std::string& why) {
  return std::make_exception_ptr(storage::Moved(why));
}

/// The sequence in `{"stream":"NAME", "seq":7}`, or zero for any other answer.
storage::Offset acknowledged_offset(std::string_view answer) noexcept {
  constexpr std::string_view field = R"("seq":)";
  const std::size_t at = answer.find(field);
  storage::Offset offset = 0;
  if (answer.starts_with(R"({"stream":)") && at != std::string_view::npos)
    std::from_chars(answer.begin() + at + field.size(), answer.end(), offset);
  return offset;
}

}  // namespace

Appender::Appender(std::shared_ptr<NodeTransport> transport, KindPlacement& placement, std::string prefix,
                   std::string relay_subject)
    : recaps(std::min<std::size_t>(transport->max_payload() / 4, 32 << 10)),
      transport_(std::move(transport)),
      placement_(placement),
      prefix_(std::move(prefix)),
      relay_subject_(std::move(relay_subject)) {
  const NodeTransport::Lock lock(*transport_);
  transport_->attach(*this);
  transport_->subscribe(*this, address() + ".*");
}

Appender::~Appender() {
  const NodeTransport::Lock lock(*transport_);
  transport_->detach(*this);
}

void Appender::add(ext::Ref<storage::Append> append, const RecordBody& body) noexcept {
  const std::size_t shard = shard_of_key(append->key);
  Entry entry{std::move(append), body, shard};
  std::exception_ptr error;
  {
    const NodeTransport::Lock lock(*transport_);
    if (!closed_) {
      entry.epoch =
          placement_.ownership.epoch(shard);  // Under the lock, so that a handover sees this append.
      ++placement_.appends.at(shard);
      if (!transport_->connected()) transport_->wake(has_ended_);
      waiting_.push_back(std::move(entry));
      // If the last has been answered, only a lost answer keeps the others in `posted_`.
      if (posted_.size() < appends_before_batching || !posted_.back().append ||
          waiting_.size() >= appends_in_batch)
        advance();
      return;
    }
    error = closed_;
  }
  entry.append->finish(0, error);
}

bool Appender::has_room() const noexcept {
  return posted_.size() < most_posted_appends && posted_bytes_ < most_posted_bytes;
}

void Appender::post(Entry entry) {
  // Without an offset or an error, it fails because of its epoch.
  if (entry.epoch == 0) return end(entry);
  OutboundFrame frame{.to = record_subject(prefix_, entry.append->key),
                      .body = recaps.with_recap(*entry.append, entry.body).write(),
                      .expected = entry.append->previous & ~holds_nothing,
                      .unmarked = true};
  frame.from.reserve(address().size() + 21);
  frame.from.append(address()).append(1, '.').append(std::to_string(first_number_ + posted_.size()));
  entry.bytes = frame.body.size();
  entry.sequence = transport_->post(std::move(frame));
  entry.posted_in = transport_->heartbeat_number();
  posted_bytes_ += entry.bytes;
  posted_.push_back(std::move(entry));
}

void Appender::end(Entry& entry) {
  --placement_.appends.at(entry.shard);
  ended_.push_back(std::move(entry));
  transport_->wake(has_ended_);
}

void Appender::receive(InboundFrame& frame) {
  const std::uint64_t index = frame.endpoint - first_number_;
  if (frame.no_responders || index >= posted_.size() || !posted_[index].append) return;
  Entry& entry = posted_[index];
  entry.offset = acknowledged_offset(frame.payload);
  if (entry.offset == 0) {
    const std::optional<ApiResponse> response = parse_response(frame);
    if (!response) return;
    if (!response->error) {
      entry.offset = response->seq;
    } else if (response->failed_with(wrong_last_sequence) || response->failed_with(temporarily_unavailable)) {
      entry.error = moved_error("the brokers have refused a write: " + response->error->description);
    } else {
      entry.error = std::make_exception_ptr(
          entities::StoreError("the brokers have refused a write: " + response->error->description));
    }
  }
  if (entry.offset != 0) recaps.stored(*entry.append, entry.body, entry.offset);
  if (entry.offset != 0 && entry.body.has_outgoing && transport_->unsent(last_hint_) == nullptr)
    last_hint_ = transport_->post({.to = relay_subject_});
  if (index == 0) advanced_in_ = transport_->heartbeat_number();
  end(entry);
  advance();
}

// Acknowledgements come in order, so a broker that is merely slow keeps answering the first.
void Appender::on_heartbeat() {
  const std::uint64_t echo = transport_->last_echo();
  if (!posted_.empty() && echo >= std::max(advanced_in_, posted_.front().posted_in) + heartbeats_before_loss)
    give_up(echo - heartbeats_before_loss, moved_error("the brokers have not confirmed a write"));
}

void Appender::give_up(std::uint64_t heartbeat, const std::exception_ptr& error) {
  for (Entry& entry : posted_) {
    if (!entry.append || entry.posted_in > heartbeat) continue;
    if (OutboundFrame* const queued = transport_->unsent(entry.sequence)) {
      *queued = {.action = OutboundFrame::Action::none};
    } else {
      placement_.ownership.unsettle(entry.shard);
    }
    entry.error = error;
    end(entry);
  }
  advance();
}

void Appender::advance() {
  for (; !posted_.empty() && !posted_.front().append; ++first_number_) {
    posted_bytes_ -= posted_.front().bytes;
    posted_.pop_front();
  }
  for (; !waiting_.empty() && has_room(); waiting_.pop_front()) post(std::move(waiting_.front()));
}

void Appender::run() {
  std::vector<Entry> batch;
  const auto finish_batch = [&] {
    for (Entry& entry : batch) {
      if (!entry.error && (entry.offset == 0 || placement_.ownership.epoch(entry.shard) != entry.epoch))
        entry.error = moved_error("the lease on its shard has ended");
      entry.append->finish(entry.offset, entry.error);
    }
    batch.clear();
  };
  const auto give_up_all = [&](const std::exception_ptr& error) {
    while (!posted_.empty()) give_up(UINT64_MAX, error);
  };
  const ext::AtExit closing([&] {
    {
      const NodeTransport::Lock lock(*transport_);
      closed_ = std::make_exception_ptr(entities::StoreError("the store is closed"));
      give_up_all(closed_);
      batch.swap(ended_);
    }
    finish_batch();
  });
  for (;; finish_batch()) {
    checkpoint();
    NodeTransport::Lock lock(*transport_);
    const auto is_cut_off = [&] { return !transport_->connected() && !posted_.empty(); };
    lock.wait(has_ended_, [&] { return !ended_.empty() || is_cut_off(); });
    if (is_cut_off()) give_up_all(moved_error("the connection to the broker has broken"));
    batch.swap(ended_);
  }
}

}  // namespace weft::cluster::detail
