#include "jetstream.hpp"

#include <algorithm>

#include <weft/io/encoding.hpp>
#include <weft/io/secret.hpp>
#include <weft/task.hpp>

namespace weft::cluster::detail {
namespace {

constexpr int stream_exists = 10058;
constexpr int not_clustered = 10074;
constexpr int not_enabled = 10076;
constexpr int not_enabled_for_account = 10039;

/// False if there is no time for another attempt.
bool pause_before_retry(const NodeTransport& transport, int attempt, TimePoint deadline) {
  sleep_until(std::min(deadline, now() + transport.heartbeats(1) * std::min(attempt + 1, 16) / 16));
  return now() < deadline;
}

std::optional<ApiResponse> response_in(const std::optional<InboundFrame>& answer) {
  return answer ? parse_response(*answer) : std::nullopt;
}

}  // namespace

std::string stream_name(const NodeTransport& transport, std::string_view name) {
  std::string whole = (transport.options().space + "~~").append(name);
  std::ranges::replace(whole, '.', '~');
  return whole;
}

std::optional<ApiResponse> parse_response(const InboundFrame& frame) {
  if (frame.payload.empty()) return std::nullopt;
  try {
    return json::parse<ApiResponse>(frame.payload, {.allow_missing = true});
  } catch (const json::Error& error) {
    return ApiResponse{.error = ApiError{.description = std::string("a malformed answer: ") + error.what()}};
  }
}

bool has_jetstream(NodeTransport& transport) {
  const TimePoint deadline = transport.deadline();
  for (int attempt = 0; !transport.jetstream_denied(); ++attempt) {
    const std::optional<InboundFrame> answer = transport.request({.to = "$JS.API.INFO"}, deadline);
    if (answer && answer->no_responders) return false;
    if (const std::optional<ApiResponse> response = response_in(answer))
      return !response->failed_with(not_enabled) && !response->failed_with(not_enabled_for_account);
    if (!pause_before_retry(transport, attempt, deadline)) throw TimedOut();
  }
  return false;
}

void JetStream::open(StreamConfig config) const {
  const TimePoint deadline = transport_->deadline();
  const std::size_t wanted = config.num_replicas;
  const auto find = [&] { return request("STREAM.INFO." + config.name, {}, deadline); };
  const auto create = [&](std::size_t replicas) {
    config.num_replicas = replicas;
    return request("STREAM.CREATE." + config.name, json::write(config), deadline);
  };
  ApiResponse found = find();
  if (found.failed_with(stream_missing)) {
    found = create(wanted != 0 ? wanted : 3);
    if (found.failed_with(not_clustered) && wanted == 0) found = create(1);
    if (found.failed_with(stream_exists)) found = find();
  }
  if (found.error) refuse(Cause::failed, found.error->description);
  if (found.config.num_replicas < wanted)
    refuse(Cause::failed, "it exists with only " + std::to_string(found.config.num_replicas) + " replicas");
}

bool JetStream::store(OutboundFrame frame) const {
  const TimePoint deadline = transport_->deadline();
  for (int attempt = 0;; ++attempt) {
    // A repeat keeps its id, so that it is stored once. But a broker may remember the id of one that it
    // refused.
    if (frame.message_id.empty() && !frame.expected) frame.message_id = to_hex(random_bytes(12));
    const std::optional<ApiResponse> response = response_in(transport_->request(frame, deadline));
    if (response && !response->error && response->seq != 0) return true;
    if (response && response->failed_with(wrong_last_sequence)) return false;
    if (response) frame.message_id.clear();
    if (response && response->error && response->error->code < 500)
      refuse(Cause::failed, response->error->description);
    if (pause_before_retry(*transport_, attempt, deadline)) continue;
    if (response && response->error) refuse(Cause::busy, response->error->description);
    throw TimedOut();
  }
}

std::optional<StoredMessage> JetStream::get(const std::string& stream, const json::Value& query) const {
  ApiResponse found = request("STREAM.MSG.GET." + stream, json::write(query), transport_->deadline());
  if (found.failed_with(message_missing)) return std::nullopt;
  if (found.error) refuse(Cause::failed, found.error->description);
  found.message.data = std::string(from_base64(found.message.data));
  return std::move(found.message);
}

ApiResponse JetStream::request(const std::string& path, std::string_view body, TimePoint deadline) const {
  constexpr std::array transient{10005, temporarily_unavailable, 10023};
  for (int attempt = 0, absent = 0;; ++attempt) {
    const std::optional<InboundFrame> answer =
        transport_->request({.to = "$JS.API." + path, .body = std::string(body)}, deadline);
    if (answer && answer->no_responders && ++absent > 8)
      throw NoResponder(user_ + " needs JetStream, which the broker does not run", false);
    std::optional<ApiResponse> response = response_in(answer);
    if (response && std::ranges::none_of(transient, [&](int each) { return response->failed_with(each); }))
      return std::move(*response);
    if (pause_before_retry(*transport_, attempt, deadline)) continue;
    if (response) return std::move(*response);
    throw TimedOut();
  }
}

ApiResponse JetStream::require(const std::string& path, std::string_view body) const {
  ApiResponse response = request(path, body, transport_->deadline());
  if (response.error) refuse(Cause::failed, response.error->description);
  return response;
}

void JetStream::refuse(Cause cause, const std::string& why) const {
  throw RemoteError(cause, user_ + ": " + why);
}

}  // namespace weft::cluster::detail
