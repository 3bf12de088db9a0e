#include "connection.hpp"

#include <fcntl.h>
#include <nats/nats.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include <weft/io/json.hpp>
#include <weft/log.hpp>

#include <weft/io/detail/owned.hpp>
#include "credentials.hpp"
#include "tls_timeout.hpp"

// The versions of nats.c that have these functions leave it to the event loop to close the socket and to
// release the connection.
extern "C" {
[[gnu::weak]] void natsConnection_ProcessCloseEvent(natsSock* socket);
[[gnu::weak]] void natsConnection_ProcessDetachedEvent(natsConnection* connection);
}

namespace weft::cluster::detail {

using NatsOptions = io::Owned<natsOptions, natsOptions_Destroy>;
using NatsMessage = io::Owned<natsMsg, natsMsg_Destroy>;
using NatsSubscription = io::Owned<natsSubscription, natsSubscription_Destroy>;

namespace {

/// An answer to a longer reply subject could pass the broker's limit on a line, and the broker would
/// disconnect.
constexpr std::size_t longest_reply_subject = 1024;

constexpr std::string_view mark_suffix = ".mark";

/// Freeing a message wakes a thread of nats.c, so it is done for many at once.
constexpr std::size_t bytes_freed_together = std::size_t{256} * 1024;
constexpr std::size_t message_overhead = 1024;

void check(natsStatus status) {
  if (status == NATS_OK) return;
  const char* const last = nats_GetLastError(nullptr);
  std::string_view text = last != nullptr ? last : natsStatus_GetText(status);
  // The text begins with a place in the library's source.
  if (text.starts_with('(')) text.remove_prefix(std::min(text.find("): ") + 3, text.size()));
  throw ConnectFailed(std::string(text));
}

const char* or_null(const std::string& text) noexcept { return text.empty() ? nullptr : text.c_str(); }

/// nats.c pastes a user, a password or a token into JSON without escaping it.
std::string escaped(const std::string& text) {
  const Bytes quoted = json::write(text);
  return std::string(quoted.view().substr(1, quoted.size() - 2));
}

void set_tls(natsOptions* to, const TlsOptions& tls) {
  if (tls.roots) {
    const auto set =
        tls.roots->is_file ? natsOptions_LoadCATrustedCertificates : natsOptions_SetCATrustedCertificates;
    check(set(to, tls.roots->source.c_str()));
  }
  if (tls.identity) {
    const auto set =
        tls.identity->key.is_file ? natsOptions_LoadCertificatesChain : natsOptions_SetCertificatesChain;
    check(set(to, tls.identity->chain.source.c_str(), tls.identity->key.source.c_str()));
  }
}

/// `credentials` must last until the connection is made. nats.c frees the copies that the callbacks give it.
void set_credentials(natsOptions* to, NatsCredentials& credentials) {
  const auto give_jwt = [](char** jwt, char** /*error*/, void* self) noexcept {
    *jwt = strdup(static_cast<NatsCredentials*>(self)->jwt.c_str());
    return *jwt != nullptr ? NATS_OK : NATS_NO_MEMORY;
  };
  const auto sign = [](char** /*error*/, unsigned char** copy, int* size, const char* nonce,
                       void* self) noexcept {
    try {
      const std::string signature =
          static_cast<NatsCredentials*>(self)->key.sign(nonce != nullptr ? nonce : "");
      *size = static_cast<int>(signature.size());
      *copy = static_cast<unsigned char*>(std::malloc(signature.size()));
      if (*copy == nullptr) return NATS_NO_MEMORY;
      std::ranges::copy(signature, *copy);
      return NATS_OK;
    } catch (const std::exception&) {
      return NATS_ERR;
    }
  };
  check(natsOptions_SetUserCredentialsCallbacks(to, give_jwt, &credentials, sign, &credentials));
}

/// The `NatsState`s that are alive. nats.c runs callbacks from a queue, so one may come after its state has
/// been destroyed.
struct LiveStates {
  std::mutex mutex;
  std::set<const void*> all;
};

LiveStates& live_states() {
  static auto* const live = new LiveStates;
  return *live;
}

}  // namespace

struct BrokerConnection::NatsState {
  explicit NatsState(std::function<void()> its_on_lame_duck) : on_lame_duck(std::move(its_on_lame_duck)) {
    const std::lock_guard lock(live_states().mutex);
    live_states().all.insert(this);
  }
  NatsState(const NatsState&) = delete;

  ~NatsState() {
    {
      const std::lock_guard lock(live_states().mutex);
      live_states().all.erase(this);
    }
    if (watchdog.joinable()) {
      watchdog.request_stop();
      watchdog.join();
    }
    // So that closing cannot wait for the broker.
    if (own_socket >= 0) shutdown(own_socket, SHUT_RDWR);
    natsConnection_Close(connection);
    subscriptions.clear();
    if (own_socket >= 0) {
      if (natsConnection_ProcessCloseEvent != nullptr) natsConnection_ProcessCloseEvent(&nats_socket);
      if (natsConnection_ProcessDetachedEvent != nullptr) natsConnection_ProcessDetachedEvent(connection);
      close(own_socket);
    }
    natsConnection_Destroy(connection);
    natsStatistics_Destroy(statistics);
  }

  static natsStatus attach(void** data, void* self, natsConnection*, natsSock socket) {
    auto& state = *static_cast<NatsState*>(*data = self);
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    state.nats_socket = socket;
    state.own_socket = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    return state.own_socket >= 0 ? NATS_OK : NATS_SYS_ERROR;
  }
  static natsStatus want_read(void*, bool) { return NATS_OK; }
  static natsStatus want_write(void* self, bool wanted) {
    static_cast<NatsState*>(self)->backlog = wanted;
    return NATS_OK;
  }
  static natsStatus detach(void* self) {
    static_cast<NatsState*>(self)->open = false;
    return NATS_OK;
  }

  static void enter_lame_duck(natsConnection* connection, void* self) {
    const std::lock_guard lock(live_states().mutex);
    if (!live_states().all.contains(self)) return;
    auto& state = *static_cast<NatsState*>(self);
    state.lame_duck = connection;
    state.on_lame_duck();
  }

  void watched(void (*call)(natsConnection*)) {
    calls.fetch_add(1, std::memory_order_relaxed);
    call(connection);
    calls.fetch_add(1, std::memory_order_relaxed);
  }

  void watch(const std::stop_token& stop, std::chrono::nanoseconds period) const {
    std::mutex mutex;
    std::condition_variable_any stopped;
    std::unique_lock lock(mutex);
    for (std::uint64_t before = 0;
         !stopped.wait_for(lock, stop, period, [&] { return stop.stop_requested(); });) {
      const std::uint64_t seen = calls.load(std::memory_order_relaxed);
      if (seen % 2 == 1 && seen == before) shutdown(own_socket, SHUT_RDWR);
      before = seen;
    }
  }

  /// Sends a mark, which says which endpoint the next "no responders" are for. To save marks, a link's
  /// messages are marked as for no endpoint, until one of them has got that status.
  void mark(const OutboundFrame& frame) {
    const std::uint64_t number = number_in(frame.from);
    if (number == 0 || frame.unmarked) return;
    const bool on_link =
        (frame.head.kind == FrameKind::send || frame.head.kind == FrameKind::ask) && frame.message_id.empty();
    const std::uint64_t owner = on_link && !mark_link_frames ? 0 : number;
    if (std::exchange(last_mark_sent, owner) == owner) return;
    const std::string subject = frame.from.substr(0, frame.from.rfind('.')).append(mark_suffix);
    check(natsConnection_PublishString(connection, subject.c_str(), std::to_string(owner).c_str()));
  }

  void publish(const OutboundFrame& frame) {
    mark(frame);
    text.clear();
    frame.write_to(text);
    const int size = static_cast<int>(text.size());
    // The limit is checked before a frame is queued, but against the broker of that time.
    const char* const header = frame.expected ? "Nats-Expected-Last-Subject-Sequence" : "Nats-Msg-Id";
    const std::string value = frame.expected ? std::to_string(*frame.expected) : frame.message_id;
    if (text.size() + (value.empty() ? 0 : std::strlen(header) + value.size() + 21) > max_payload) {
      return log(LogLevel::error, "cluster: a message is too large for the broker", {{"subject", frame.to}});
    }
    if (!value.empty()) {
      natsMsg* made = nullptr;
      check(natsMsg_Create(&made, frame.to.c_str(), or_null(frame.from), text.data(), size));
      used_messages.emplace_back(made);
      used_bytes += text.size() + message_overhead;
      check(natsMsgHeader_Set(made, header, value.c_str()));
      check(natsConnection_PublishMsg(connection, made));
    } else if (frame.from.empty()) {
      check(natsConnection_Publish(connection, frame.to.c_str(), text.data(), size));
    } else {
      check(
          natsConnection_PublishRequest(connection, frame.to.c_str(), frame.from.c_str(), text.data(), size));
    }
  }

  void subscribe(const OutboundFrame& frame) {
    if (subscriptions.contains(frame.subscription)) return;
    natsSubscription* made = nullptr;
    check(frame.from.empty()
              ? natsConnection_SubscribeSync(&made, connection, frame.to.c_str())
              : natsConnection_QueueSubscribeSync(&made, connection, frame.to.c_str(), frame.from.c_str()));
    subscriptions[frame.subscription].reset(made);
    check(natsSubscription_SetPendingLimits(made, -1, -1));
  }

  /// Logs an error such as a subject that this user is not permitted. The error handler of nats.c is not
  /// given the text.
  void log_broker_error() {
    const char* last = nullptr;
    natsConnection_GetLastError(connection, &last);
    if (last == nullptr || *last == 0 || last_error == last) return;
    last_error = last;
    denies_jetstream =
        denies_jetstream || last_error.find(R"(Publish to "$JS.API.INFO")") != std::string::npos;
    log(LogLevel::error, "cluster: the broker complains", {{"error", last_error}});
  }

  /// Moves a subscription's messages to `frames`, and returns how many there were.
  std::uint64_t take(std::uint64_t id, natsSubscription* subscription, std::vector<InboundFrame>& frames) {
    std::uint64_t queued = 0;
    natsSubscription_QueuedMsgs(subscription, &queued);
    for (std::uint64_t i = 0; i < queued; ++i) {
      natsMsg* message = nullptr;
      const natsStatus status = natsSubscription_NextMsg(&message, subscription, 0);
      if (status == NATS_NO_RESPONDERS) {
        frames.push_back({.subscription = id, .endpoint = last_mark_read, .no_responders = true});
        mark_link_frames = mark_link_frames || (id == 0 && last_mark_read == 0);
      }
      if (status != NATS_OK) continue;
      used_messages.emplace_back(message);
      const auto size = static_cast<std::size_t>(natsMsg_GetDataLength(message));
      used_bytes += size + message_overhead;
      const std::string_view payload(size > 0 ? natsMsg_GetData(message) : "", size);
      const std::string_view subject = natsMsg_GetSubject(message);
      if (id == 0 && subject.ends_with(mark_suffix)) {
        last_mark_read = number_in(payload);
        continue;
      }
      InboundFrame& frame = frames.emplace_back(
          InboundFrame{.subscription = id, .endpoint = number_in(subject), .payload = Bytes(payload)});
      if (size == 0) frame.status_subject = subject;
      if (const char* const reply = natsMsg_GetReply(message)) frame.from = reply;
      if (frame.from.size() > longest_reply_subject) frame.from.clear();
    }
    return queued;
  }

  void free_messages() noexcept {
    used_messages.clear();
    used_bytes = 0;
  }

  natsConnection* connection = nullptr;
  natsStatistics* statistics = nullptr;
  natsSock nats_socket = -1;
  int own_socket = -1;  ///< A duplicate, because nats.c closes its own as soon as it sees an error.
  bool open = true;
  bool backlog = false;
  bool denies_jetstream = false;
  bool ending = false;  ///< The socket is half-closed.
  std::size_t max_payload = 0;
  std::map<std::uint64_t, NatsSubscription> subscriptions;
  std::uint64_t messages_read = 0;
  std::string text;
  std::string last_error;
  /// After a migration, the last mark that was read may be the old connection's.
  std::optional<std::uint64_t> last_mark_sent;
  std::uint64_t last_mark_read = 0;
  bool mark_link_frames = false;
  std::vector<NatsMessage> used_messages;
  std::size_t used_bytes = 0;
  /// Odd during a call that may block. It publishes no other data to the watchdog, so it is relaxed.
  std::atomic<std::uint64_t> calls{0};
  std::jthread watchdog;
  const std::function<void()> on_lame_duck;
  /// The connection that has entered lame duck mode. A late callback may name another than ours, if this
  /// state has the address of an earlier one.
  std::atomic<natsConnection*> lame_duck = nullptr;
};

BrokerConnection::BrokerConnection(const NodeOptions& options, const BrokerAddress& broker,
                                   std::function<void()> on_lame_duck)
    : state_(std::make_unique<NatsState>(std::move(on_lame_duck))) {
  natsOptions* to = nullptr;
  check(natsOptions_Create(&to));
  const NatsOptions owned(to);
  check(natsOptions_SetURL(to, (broker.scheme + broker.host).c_str()));
  check(natsOptions_SetAllowReconnect(to, false));
  check(natsOptions_SetIgnoreDiscoveredServers(to, true));
  check(natsOptions_SetPingInterval(to, 0));
  check(natsOptions_SetSendAsap(to, true));
  const std::chrono::milliseconds timeout(
      std::max<std::int64_t>(options.lease.length().count() / 2'500'000, 2000));
  check(natsOptions_SetTimeout(to, timeout.count()));
  check(natsOptions_SetLameDuckModeCB(to, NatsState::enter_lame_duck, state_.get()));
  check(
      natsOptions_SetErrorHandler(to, [](natsConnection*, natsSubscription*, natsStatus, void*) {}, nullptr));
  check(natsOptions_SetEventLoop(to, state_.get(), NatsState::attach, NatsState::want_read,
                                 NatsState::want_write, NatsState::detach));
  if (options.tls || broker.scheme == "tls://") check(natsOptions_SetSecure(to, true));
  if (options.tls) set_tls(to, *options.tls);
  const auto log_in = [&](const auto& as) {
    if (!as.user.empty())
      check(natsOptions_SetUserInfo(to, escaped(as.user).c_str(), escaped(as.password).c_str()));
    if (!as.token.empty()) check(natsOptions_SetToken(to, escaped(as.token).c_str()));
  };
  broker.user.empty() && broker.token.empty() ? log_in(options) : log_in(broker);
  // Read for each connection, since a JWT expires and is replaced.
  std::optional<NatsCredentials> credentials;
  if (!options.credentials_file.empty())
    set_credentials(to, credentials.emplace(NatsCredentials::read(options.credentials_file)));
  check(natsStatistics_Create(&state_->statistics));
  const HandshakeTimeout handshake(timeout);
  check(natsConnection_Connect(&state_->connection, to));
  state_->max_payload = static_cast<std::size_t>(natsConnection_GetMaxPayload(state_->connection));
  state_->watchdog = std::jthread([state = state_.get(), period = options.lease.length()](
                                      const std::stop_token& stop) { state->watch(stop, period); });
}

BrokerConnection::~BrokerConnection() = default;

int BrokerConnection::descriptor() const noexcept { return state_->own_socket; }
short BrokerConnection::events() const noexcept {
  return static_cast<short>(backlog() ? POLLIN | POLLOUT : POLLIN);
}
bool BrokerConnection::lame_duck() const noexcept { return state_->lame_duck == state_->connection; }
bool BrokerConnection::denies_jetstream() const noexcept { return state_->denies_jetstream; }
bool BrokerConnection::open() const noexcept { return state_->open; }
std::size_t BrokerConnection::max_payload() const noexcept { return state_->max_payload; }
bool BrokerConnection::backlog() const noexcept { return state_->backlog; }

void BrokerConnection::put(const OutboundFrame& frame) {
  try {
    switch (frame.action) {
      case OutboundFrame::Action::publish: return state_->publish(frame);
      case OutboundFrame::Action::subscribe: return state_->subscribe(frame);
      case OutboundFrame::Action::none: return;
      case OutboundFrame::Action::unsubscribe: state_->subscriptions.erase(frame.subscription);
    }
  } catch (const ConnectFailed&) {
    state_->open = false;
  }
}

void BrokerConnection::write() {
  if (state_->used_bytes >= bytes_freed_together) state_->free_messages();
  if (open() && backlog()) state_->watched(natsConnection_ProcessWriteEvent);
}

void BrokerConnection::end_writing() noexcept {
  state_->ending = true;
  shutdown(descriptor(), SHUT_WR);
}

// The kernel calls a socket writable while a third of its buffer is free.
bool BrokerConnection::has_room() const noexcept {
  pollfd socket{descriptor(), POLLOUT, 0};
  return open() && !backlog() && poll(&socket, 1, 0) == 1 && socket.revents == POLLOUT;
}

void BrokerConnection::read(std::vector<InboundFrame>& frames) {
  NatsState& state = *state_;
  if (!state.open) return;
  state.watched(natsConnection_ProcessReadEvent);
  if (!state.ending) state.log_broker_error();
  std::uint64_t total = 0;
  natsConnection_GetStats(state.connection, state.statistics);
  natsStatistics_GetCounts(state.statistics, &total, nullptr, nullptr, nullptr, nullptr);
  std::uint64_t left = total - std::exchange(state.messages_read, total);
  for (auto each = state.subscriptions.begin(); left > 0 && each != state.subscriptions.end(); ++each) {
    left -= state.take(each->first, each->second.get(), frames);
  }
  if (state.used_bytes >= bytes_freed_together) free_messages();
}

void BrokerConnection::free_messages() noexcept {
  state_->free_messages();
  state_->mark_link_frames = false;
}

}  // namespace weft::cluster::detail
