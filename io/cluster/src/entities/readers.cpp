// The readers of a `JetStreamLog`.
#include <weft/log.hpp>

#include "log.hpp"

namespace weft::cluster::detail {
namespace {

storage::Record record_of(const StoredMessage& message, std::string_view lines) {
  return {message.seq, unescape_key(message.subject.substr(message.subject.rfind('.') + 1)),
          std::string(lines)};
}

std::string describe_malformed(const StoredMessage& message) {
  return "the record at offset " + std::to_string(message.seq) + " of " + message.subject + " is malformed";
}

}  // namespace

/// At the end of the log it asks again, at intervals that grow to a fifth of a heartbeat.
class JetStreamLog::RecordReader final : public storage::Reader {
 public:
  RecordReader(std::shared_ptr<JetStreamLog> log, std::string subject, storage::Offset after) noexcept
      : log_(std::move(log)), subject_(std::move(subject)), after_(after) {}

  std::vector<storage::Record> next(TimePoint deadline) override {
    std::vector<storage::Record> records;
    for (std::chrono::nanoseconds pause = std::chrono::milliseconds(1);;) {
      for (const StoredMessage& message : fetch()) {
        const std::optional<RecordBody> body = RecordBody::parse(message.data);
        if (!body && records.empty()) throw entities::CorruptHistory(describe_malformed(message));
        if (!body) break;
        records.push_back(record_of(message, body->lines));
        after_ = message.seq;
      }
      if (!records.empty() || now() >= deadline) return records;
      sleep_until(std::min(deadline, now() + pause));
      pause = std::min(pause * 2, log_->transport_.heartbeats(1) / 5);
    }
  }

 private:
  std::vector<StoredMessage> fetch() const {
    if (subject_.empty()) return log_->stream_.next(after_);
    std::optional<StoredMessage> found = log_->stream_.next_of(subject_, after_);
    return found ? std::vector{std::move(*found)} : std::vector<StoredMessage>();
  }

  const std::shared_ptr<JetStreamLog> log_;
  const std::string subject_;  ///< Empty for all keys.
  storage::Offset after_;
};

/// A writer sends a hint when it has stored outgoing lines. A hint may be lost, so this also looks by itself.
class JetStreamLog::OutgoingReader final : public storage::Reader, NodeEndpoint {
 public:
  OutgoingReader(std::shared_ptr<JetStreamLog> log, storage::Offset after)
      : log_(std::move(log)), transport_(log_->transport_), after_(after) {
    const NodeTransport::Lock lock(transport_);
    transport_.subscribe(*this, log_->relay_subject_);
  }
  ~OutgoingReader() override {
    const NodeTransport::Lock lock(transport_);
    transport_.unsubscribe(*this);
  }

  std::vector<storage::Record> next(TimePoint deadline) override {
    for (;;) {
      if (!has_started_) {
        const std::optional<storage::Offset> relayed = log_->relay_state_.relayed();
        has_started_ = relayed.has_value();
        after_ = std::max(after_, relayed.value_or(0));
      }
      std::vector<storage::Record> records = has_started_ ? fetch() : std::vector<storage::Record>();
      if (!records.empty() || now() >= deadline) return records;
      const TimePoint next_look = now() + transport_.heartbeats(has_started_ ? 1 : heartbeats_per_lease);
      NodeTransport::Lock lock(transport_);
      lock.wait(hint_, [&] { return has_hint_; }, std::min(deadline, next_look));
      has_hint_ = false;
    }
  }

 private:
  void receive(InboundFrame& /*frame*/) override {
    has_hint_ = true;
    transport_.wake(hint_);
  }

  std::vector<storage::Record> fetch() {
    return log_->fetch_outgoing(after_, [this](const StoredMessage& message, const RecordBody& body) {
      if (!body.discards) return;
      const NodeTransport::Lock lock(transport_);
      note_obsolete(log_->unrelayed_, message.subject, obsolete_by(body, message.seq));
    });
  }

  const std::shared_ptr<JetStreamLog> log_;
  NodeTransport& transport_;
  storage::Offset after_;
  bool has_started_ = false;
  bool has_hint_ = false;  ///< Under the transport's lock, as is the next.
  ext::Notify hint_;
};

/// The last record is always given, if only without its lines, so that the reader's offset moves on.
std::vector<storage::Record> JetStreamLog::fetch_outgoing(
    storage::Offset& cursor, ext::FunctionRef<void(const StoredMessage&, const RecordBody&)> visit) const {
  std::vector<storage::Record> records;
  storage::Offset after = cursor;
  for (std::size_t count = 0, bytes = 0; count < 512 && bytes < std::size_t{4} << 20;) {
    const std::vector<StoredMessage> page = stream_.next(after);
    if (page.empty()) break;
    for (const StoredMessage& message : page) {
      const std::optional<RecordBody> body = RecordBody::parse(message.data);
      if (!body) {
        log(LogLevel::error, "cluster: " + describe_malformed(message));
        continue;
      }
      visit(message, *body);
      if (body->has_outgoing) bytes += records.emplace_back(record_of(message, body->lines)).lines.size();
    }
    count += page.size();
    after = page.back().seq;
  }
  if (after != cursor && (records.empty() || records.back().offset != after))
    records.push_back({after, {}, {}});
  cursor = after;
  return records;
}

std::vector<storage::Record> JetStreamLog::peek_outgoing(storage::Offset after) {
  const std::optional<storage::Offset> relayed = relay_state_.relayed();
  if (!relayed) return {};
  after = std::max(after, *relayed);
  return fetch_outgoing(after, [](const StoredMessage& /*message*/, const RecordBody& /*body*/) {});
}

std::unique_ptr<storage::Reader> JetStreamLog::read(std::string_view key, storage::Offset after) {
  return std::make_unique<RecordReader>(shared_from_this(), key.empty() ? std::string() : subject_of(key),
                                        after);
}

std::unique_ptr<storage::Reader> JetStreamLog::read_outgoing(storage::Offset after) {
  return std::make_unique<OutgoingReader>(shared_from_this(), after);
}

}  // namespace weft::cluster::detail
