#include "stream.hpp"

#include <ranges>

#include <weft/cancel.hpp>
#include <weft/entities/errors.hpp>
#include <weft/map_concurrent.hpp>

namespace weft::cluster::detail {

auto EntityStream::translating_errors(auto call) const {
  if (context_->closed) throw entities::StoreError("the store is closed");
  try {
    return call();
  } catch (const TimedOut&) {
    if (now() >= this_task::deadline()) throw;
    throw entities::StoreError("the brokers have not answered in time for the stream " + name_);
  } catch (const std::exception& error) {
    throw entities::StoreError(error.what());
  }
}

EntityStream::EntityStream(std::shared_ptr<StoreContext> context, std::string_view purpose,
                           std::string_view kind, StreamConfig config)
    : context_(std::move(context)),
      jetstream_(context_->transport, "the entities of kind '" + std::string(kind) + "'"),
      name_(stream_name(*context_->transport, kind).append("~~").append(purpose)),
      prefix_(context_->transport->subject(purpose, kind) + '.') {
  config.name = name_;
  config.subjects = {prefix_ + '>'};
  config.num_replicas = context_->options.replicas;
  translating_errors([&] { jetstream_.open(config); });
}

std::optional<StoredMessage> EntityStream::get(const json::Value& query) const {
  return translating_errors([&] {
    return with_deadline(context_->transport->deadline(), [&] {
      const Permit permit = context_->reads.permit();
      return jetstream_.get(name_, query);
    });
  });
}

std::optional<StoredMessage> EntityStream::at(std::uint64_t sequence) const {
  return get(json::Object{{"seq", sequence}});
}

std::optional<StoredMessage> EntityStream::last_of(const std::string& subject) const {
  return get(json::Object{{"last_by_subj", subject}});
}

std::optional<StoredMessage> EntityStream::next_of(const std::string& subject, std::uint64_t after) const {
  return get(json::Object{{"seq", after + 1}, {"next_by_subj", subject}});
}

// The requests after the first guess that the sequences have no gaps. Each gives the first message past its
// own number, so a wrong guess gives a repeat, and never a hole.
std::vector<StoredMessage> EntityStream::next(std::uint64_t after) const {
  std::vector<StoredMessage> messages;
  for (const std::uint64_t count : {1, 3, static_cast<int>(concurrent_reads) - 4}) {
    for (std::optional<StoredMessage>& found :
         map_concurrent(std::views::iota(after, after + count), count,
                        [&](std::uint64_t guess) { return next_of(">", guess); })) {
      if (!found) return messages;
      if (found->seq > after) after = messages.emplace_back(std::move(*found)).seq;
    }
  }
  return messages;
}

std::uint64_t EntityStream::last_sequence() const {
  return translating_errors([&] { return jetstream_.require("STREAM.INFO." + name_, {}).state.last_seq; });
}

std::vector<std::string> EntityStream::subjects(const std::string& filter, std::size_t first,
                                                std::size_t& total) const {
  const Bytes query = json::write(json::Object{{"subjects_filter", filter}, {"offset", first}});
  const ApiResponse found =
      translating_errors([&] { return jetstream_.require("STREAM.INFO." + name_, query); });
  total = found.total;
  const auto names = std::views::keys(found.state.subjects);
  return {names.begin(), names.end()};
}

bool EntityStream::store(OutboundFrame frame) const {
  return translating_errors([&] { return jetstream_.store(std::move(frame)); });
}

void EntityStream::remove(std::uint64_t sequence) const {
  const Bytes query = json::write(json::Object{{"seq", sequence}, {"no_erase", true}});
  translating_errors([&] {
    const ApiResponse response =
        jetstream_.request("STREAM.MSG.DELETE." + name_, query, context_->transport->deadline());
    if (response.error && at(sequence)) jetstream_.refuse(Cause::failed, response.error->description);
  });
}

void EntityStream::purge(const std::string& subject, std::uint64_t end) const {
  // To JetStream, an end of 1 means no limit.
  if (end <= 1) return;
  const Bytes query = json::write(json::Object{{"filter", subject}, {"seq", end}});
  translating_errors([&] { jetstream_.require("STREAM.PURGE." + name_, query); });
}

}  // namespace weft::cluster::detail
