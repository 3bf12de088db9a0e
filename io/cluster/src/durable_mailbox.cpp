#include "durable_mailbox.hpp"

#include <algorithm>

#include <weft/cluster/node.hpp>
#include <weft/io/encoding.hpp>
#include <weft/io/secret.hpp>

#include "counters.hpp"

namespace weft::cluster::detail {

// JetStream's numbers for errors.
constexpr int message_missing = 10037;
constexpr int stream_exists = 10058;
constexpr int stream_missing = 10059;
constexpr int not_clustered = 10074;

struct ApiError {
  int code = 0;  ///< As in HTTP.
  int err_code = 0;
  std::string description{};
};
BOOST_DESCRIBE_STRUCT(ApiError, (), (code, err_code, description))

struct StreamConfig {
  std::string name{};
  std::vector<std::string> subjects{};
  std::string retention = "workqueue";
  std::string storage = "file";
  std::string discard = "new";
  std::int64_t max_bytes = -1;
  std::size_t num_replicas = 0;
};
BOOST_DESCRIBE_STRUCT(StreamConfig, (),
                      (name, subjects, retention, storage, discard, max_bytes, num_replicas))

struct ConsumerConfig {
  std::string_view durable_name = DurableMailbox::consumer_name;
  std::string_view ack_policy = "explicit";
  std::int64_t ack_wait = 0;
  /// Each process limits what it holds. A limit here would let messages that keep failing hold up the rest.
  std::int64_t max_ack_pending = -1;
};
BOOST_DESCRIBE_STRUCT(ConsumerConfig, (), (durable_name, ack_policy, ack_wait, max_ack_pending))

struct ConsumerRequest {
  std::string_view stream_name;
  ConsumerConfig config;
};
BOOST_DESCRIBE_STRUCT(ConsumerRequest, (), (stream_name, config))

struct StoredMessage {
  std::string data{};  ///< In base64.
};
BOOST_DESCRIBE_STRUCT(StoredMessage, (), (data))

struct ApiResponse {
  std::optional<ApiError> error{};
  StreamConfig config{};
  std::uint64_t seq = 0;
  StoredMessage message{};
};
BOOST_DESCRIBE_STRUCT(ApiResponse, (), (error, config, seq, message))

namespace {

constexpr std::string_view dead_letters_suffix = ".dead-letters";
constexpr std::size_t default_dead_letter_bytes = std::size_t{64} << 20;

/// A stream's name has no dots.
std::string stream_name(const std::string& space, const std::string& name) {
  std::string whole = space + "~~" + name;
  std::ranges::replace(whole, '.', '~');
  return whole;
}

bool failed_with(const ApiResponse& response, int number) noexcept {
  return response.error && response.error->err_code == number;
}

}  // namespace

DurableMailbox::DurableMailbox(TransportPtr its_transport, std::string_view its_name,
                               const DurableOptions& options)
    : transport(std::move(its_transport)),
      name(its_name),
      stream(stream_name(transport->options().space, name)),
      subject_(transport->subject("keep", name)),
      attempts_stream_(stream + "~~attempts"),
      attempts_subject_(transport->subject("attempt", name) + '.'),
      options_(options) {}

void DurableMailbox::open() const {
  open({.name = stream,
        .subjects = {subject_},
        .max_bytes = options_.max_bytes != 0 ? static_cast<std::int64_t>(options_.max_bytes) : -1});
}

void DurableMailbox::open(StreamConfig config) const {
  const TimePoint deadline = transport->deadline();
  const auto find = [&] { return manage("STREAM.INFO." + config.name, {}, deadline); };
  const auto create = [&](std::size_t replicas) {
    config.num_replicas = replicas;
    return manage("STREAM.CREATE." + config.name, json::write(config), deadline);
  };
  ApiResponse found = find();
  if (failed_with(found, stream_missing)) {
    found = create(options_.replicas != 0 ? options_.replicas : 3);
    if (failed_with(found, not_clustered) && options_.replicas == 0) found = create(1);
    if (failed_with(found, stream_exists)) found = find();
  }
  if (found.error) refuse(Cause::failed, found.error->description);
  if (found.config.num_replicas < options_.replicas) {
    refuse(Cause::failed, "it exists with only " + std::to_string(found.config.num_replicas) + " replicas");
  }
}

void DurableMailbox::open_consumer() const {
  const ConsumerRequest request{stream, {.ack_wait = transport->options().lease.length().count()}};
  const std::string path = "CONSUMER.DURABLE.CREATE." + stream + '.' + std::string(consumer_name);
  const ApiResponse made = manage(path, json::write(request), transport->deadline());
  if (made.error) refuse(Cause::failed, made.error->description);
}

void DurableMailbox::store(std::string_view type, std::string_view body) const {
  OutboundFrame frame{.to = subject_,
                      .head = {.kind = FrameKind::send, .type = std::string(type)},
                      .context = transport->save_context(),
                      .body = std::string(body)};
  transport->check_size(frame.context, body);
  store(std::move(frame));
  counters().stored.add();
}

std::string DurableMailbox::pull_subject() const {
  return "$JS.API.CONSUMER.MSG.NEXT." + stream + '.' + std::string(consumer_name);
}

std::uint64_t DurableMailbox::crashes_of(const std::string& identity) const {
  const Bytes query = json::write(json::Object{{"last_by_subj", attempts_subject_ + identity}});
  const ApiResponse found = manage("STREAM.MSG.GET." + attempts_stream_, query, transport->deadline());
  // An empty record is that of a last attempt.
  if (!found.error)
    return found.message.data.empty() ? max_crashes : number_in(from_base64(found.message.data));
  if (failed_with(found, stream_missing)) {
    // A record lasts only as long as its attempt. The limit is for those whose erasure was lost.
    open({.name = attempts_stream_,
          .subjects = {attempts_subject_ + '*'},
          .retention = "limits",
          .discard = "old",
          .max_bytes = std::int64_t{1} << 20});
  } else if (!failed_with(found, message_missing)) {
    refuse(Cause::failed, found.error->description);
  }
  return 0;
}

void DurableMailbox::record_attempt(const std::string& identity, std::uint64_t crashes) const {
  store({.to = attempts_subject_ + identity, .body = crashes < max_crashes ? std::to_string(crashes) : ""});
}

void DurableMailbox::keep_dead_letter(const std::string& identity, std::string_view payload) const {
  const std::size_t max_bytes = options_.max_bytes != 0 ? options_.max_bytes : default_dead_letter_bytes;
  const auto dead_letters =
      open_mailbox(transport, name + std::string(dead_letters_suffix), {options_.replicas, max_bytes});
  dead_letters->store({.to = dead_letters->subject_, .body = std::string(payload), .message_id = identity});
}

OutboundFrame DurableMailbox::erasure_of(const std::string& identity) const {
  return {.to = "$JS.API.STREAM.PURGE." + attempts_stream_,
          .from = transport->echo_address(),
          .body = std::string(json::write(json::Object{{"filter", attempts_subject_ + identity}}))};
}

void DurableMailbox::store(OutboundFrame frame) const {
  const TimePoint deadline = transport->deadline();
  for (int attempt = 0;; ++attempt) {
    // A repeat keeps its id, so that it is stored once. But a broker may remember the id of one that it
    // refused.
    if (frame.message_id.empty()) frame.message_id = to_hex(random_bytes(12));
    const std::optional<InboundFrame> answer = transport->request(frame, deadline);
    const std::optional<ApiResponse> response = read(answer);
    if (response && !response->error && response->seq != 0) return;
    if (response) frame.message_id.clear();
    if (response && response->error && response->error->code < 500)
      refuse(Cause::failed, response->error->description);
    if (pause(attempt, deadline)) continue;
    if (response && response->error) refuse(Cause::busy, response->error->description);
    throw TimedOut();
  }
}

void DurableMailbox::refuse(Cause cause, const std::string& why) const {
  throw RemoteError(cause, "the durable mailbox '" + name + "': " + why);
}

std::optional<ApiResponse> DurableMailbox::read(const std::optional<InboundFrame>& answer) const {
  if (!answer || answer->payload.empty()) return std::nullopt;
  try {
    return json::parse<ApiResponse>(answer->payload, {.allow_missing = true});
  } catch (const json::Error& error) {
    refuse(Cause::malformed, error.what());
  }
}

bool DurableMailbox::pause(int attempt, TimePoint deadline) const {
  sleep_until(std::min(deadline, now() + transport->heartbeats(1) * std::min(attempt + 1, 16) / 16));
  return now() < deadline;
}

ApiResponse DurableMailbox::manage(const std::string& path, std::string_view body, TimePoint deadline) const {
  constexpr std::array transient{10005, 10008, 10023};
  for (int attempt = 0, absent = 0;; ++attempt) {
    const std::optional<InboundFrame> answer =
        transport->request({.to = "$JS.API." + path, .body = std::string(body)}, deadline);
    if (answer && answer->no_responders && ++absent > 8) {
      throw NoResponder("the durable mailbox '" + name + "' needs JetStream, which the broker does not run",
                        false);
    }
    const std::optional<ApiResponse> response = read(answer);
    if (response && std::ranges::none_of(transient, [&](int each) { return failed_with(*response, each); }))
      return *response;
    if (pause(attempt, deadline)) continue;
    if (response) return *response;
    throw TimedOut();
  }
}

std::shared_ptr<const DurableMailbox> open_mailbox(const TransportPtr& transport, std::string_view name,
                                                   const DurableOptions& options) {
  std::string_view stem = name;
  while (stem.ends_with(dead_letters_suffix)) stem.remove_suffix(dead_letters_suffix.size());
  check_name(stem);
  auto mailbox = std::make_shared<const DurableMailbox>(transport, name, options);
  mailbox->open();
  return mailbox;
}

void store(const std::shared_ptr<const DurableMailbox>& mailbox, std::string_view type,
           std::string_view body) {
  if (!mailbox) throw std::logic_error("the durable reference is empty");
  // While this waits, other code may reassign the caller's reference.
  std::shared_ptr<const DurableMailbox>(mailbox)->store(type, body);
}

}  // namespace weft::cluster::detail
