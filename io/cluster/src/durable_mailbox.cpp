#include "durable_mailbox.hpp"

#include <weft/cluster/node.hpp>
#include <weft/io/encoding.hpp>

#include "counters.hpp"

namespace weft::cluster::detail {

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

namespace {

constexpr std::string_view dead_letters_suffix = ".dead-letters";
constexpr std::size_t default_dead_letter_bytes = std::size_t{64} << 20;

}  // namespace

DurableMailbox::DurableMailbox(TransportPtr its_transport, std::string_view its_name,
                               const DurableOptions& options)
    : transport(std::move(its_transport)),
      name(its_name),
      stream(stream_name(*transport, name)),
      jetstream_(transport, "the durable mailbox '" + name + "'"),
      subject_(transport->subject("keep", name)),
      attempts_stream_(stream + "~~attempts"),
      attempts_subject_(transport->subject("attempt", name) + '.'),
      options_(options) {}

void DurableMailbox::open() const {
  jetstream_.open({.name = stream,
                   .subjects = {subject_},
                   .retention = "workqueue",
                   .max_bytes = options_.max_bytes != 0 ? static_cast<std::int64_t>(options_.max_bytes) : -1,
                   .num_replicas = options_.replicas});
}

void DurableMailbox::open_consumer() const {
  const ConsumerRequest request{stream, {.ack_wait = transport->options().lease.length().count()}};
  const std::string path = "CONSUMER.DURABLE.CREATE." + stream + '.' + std::string(consumer_name);
  jetstream_.require(path, json::write(request));
}

void DurableMailbox::store(std::string_view type, std::string_view body) const {
  OutboundFrame frame{.to = subject_,
                      .head = {.kind = FrameKind::send, .type = std::string(type)},
                      .context = transport->save_context(),
                      .body = std::string(body)};
  transport->check_size(frame.context, body);
  jetstream_.store(std::move(frame));
  counters().stored.add();
}

std::string DurableMailbox::pull_subject() const {
  return "$JS.API.CONSUMER.MSG.NEXT." + stream + '.' + std::string(consumer_name);
}

std::uint64_t DurableMailbox::crashes_of(const std::string& identity) const {
  const Bytes query = json::write(json::Object{{"last_by_subj", attempts_subject_ + identity}});
  const ApiResponse found =
      jetstream_.request("STREAM.MSG.GET." + attempts_stream_, query, transport->deadline());
  // An empty record is that of a last attempt.
  if (!found.error)
    return found.message.data.empty() ? max_crashes : number_in(from_base64(found.message.data));
  if (found.failed_with(stream_missing)) {
    // A record lasts only as long as its attempt. The limit is for those whose erasure was lost.
    jetstream_.open({.name = attempts_stream_,
                     .subjects = {attempts_subject_ + '*'},
                     .discard = "old",
                     .max_bytes = std::int64_t{1} << 20,
                     .num_replicas = options_.replicas});
  } else if (!found.failed_with(message_missing)) {
    jetstream_.refuse(Cause::failed, found.error->description);
  }
  return 0;
}

void DurableMailbox::record_attempt(const std::string& identity, std::uint64_t crashes) const {
  jetstream_.store(
      {.to = attempts_subject_ + identity, .body = crashes < max_crashes ? std::to_string(crashes) : ""});
}

void DurableMailbox::keep_dead_letter(const std::string& identity, std::string_view payload) const {
  const std::size_t max_bytes = options_.max_bytes != 0 ? options_.max_bytes : default_dead_letter_bytes;
  const auto dead_letters =
      open_mailbox(transport, name + std::string(dead_letters_suffix), {options_.replicas, max_bytes});
  jetstream_.store({.to = dead_letters->subject_, .body = std::string(payload), .message_id = identity});
}

OutboundFrame DurableMailbox::erasure_of(const std::string& identity) const {
  return {.to = "$JS.API.STREAM.PURGE." + attempts_stream_,
          .from = transport->echo_address(),
          .body = std::string(json::write(json::Object{{"filter", attempts_subject_ + identity}}))};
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
