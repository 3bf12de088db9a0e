#include "connection.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <thread>

#include <weft/cancel.hpp>
#include <weft/ext/at_exit.hpp>
#include <weft/ext/real_io.hpp>
#include <weft/future.hpp>
#include <weft/io/ext/descriptor.hpp>
#include <weft/log.hpp>
#include <weft/offload.hpp>
#include <weft/task.hpp>

namespace weft::postgres::detail {
namespace {

/// How long a healthy server may take over something trivial.
constexpr std::chrono::seconds patience(10);

std::string trimmed(std::string text) {
  text.erase(text.find_last_not_of('\n') + 1);
  return text;
}

std::string field(const PGresult* result, int code) {
  const char* text = PQresultErrorField(result, code);
  return text != nullptr ? text : "";
}

Diagnostics diagnose(const PGresult* result) {
  if (field(result, PG_DIAG_SQLSTATE).empty()) return {"08006", trimmed(PQresultErrorMessage(result))};
  return {field(result, PG_DIAG_SQLSTATE), field(result, PG_DIAG_MESSAGE_PRIMARY),
          field(result, PG_DIAG_MESSAGE_DETAIL), field(result, PG_DIAG_CONSTRAINT_NAME)};
}

// libpq looks up names and reads files as it connects. Only its blocking call goes on to the next host when
// one does not answer.
Connection::Handle open_blocking(const std::string& settings) {
  // The settings take the place of "dbname", and so override only what stands before it.
  const std::array keys{"connect_timeout",
                        "keepalives_idle",
                        "keepalives_interval",
                        "keepalives_count",
                        "dbname",
                        "client_encoding",
                        static_cast<const char*>(nullptr)};
  const std::array values{"10", "30", "10", "3", settings.c_str(), "UTF8"};
  return {blocking([&] { return PQconnectdbParams(keys.data(), values.data(), 1); }), PQfinish};
}

/// Nothing can interrupt the attempt, so a caller that is cancelled leaves it behind, with no owner to wait
/// for it.
Connection::Handle open_in_task(const std::string& settings) {
  ext::require_real_io("connect to PostgreSQL");
  Task<Connection::Handle> attempt = spawn_on(this_loop::index(), {.name = "connect to PostgreSQL"},
                                              [settings] { return open_blocking(settings); });
  const ext::AtExit leave([&] { attempt.cancel(), attempt.detach(); });
  return attempt.take();
}

}  // namespace

/// A copy of libpq's descriptor, which the loop polls and may close in its own time.
class Connection::Socket final : public io::Descriptor {
 public:
  explicit Socket(Connection& connection)
      : Descriptor(io::Fd(io::checked(fcntl(PQsocket(connection.get()), F_DUPFD_CLOEXEC, 0), "dup"))),
        connection_(connection) {}

  using Descriptor::await;

  std::size_t unread() const noexcept {
    int count = 0;
    ioctl(fd(), FIONREAD, &count);
    return count;
  }

 private:
  void on_ready(io::Operation /*readiness*/) noexcept override {
    connection_.ready_ = true;
    connection_.changed_.notify();
  }
  void on_closed() noexcept override { delete this; }

  Connection& connection_;
};

Connection::Connection(const std::string& settings, std::size_t max_result)
    : connection_(open_in_task(settings)),
      max_result_(max_result),
      socket_(nullptr, [](Socket* socket) { socket->close(); }) {
  if (PQstatus(get()) != CONNECTION_OK) refuse("08001", trimmed(PQerrorMessage(get())));
  PQsetNoticeReceiver(get(), on_notice, this);
  require(PQsetnonblocking(get(), 1) == 0 && PQenterPipelineMode(get()) == 1);
  auto socket = std::make_unique<Socket>(*this);
  socket->attach();
  socket_.reset(socket.release());
  set_formats();
}

Connection::~Connection() = default;

/// Whatever the server's defaults are, times must be readable and floats exact.
void Connection::set_formats() {
  send("set datestyle = iso");
  execute("set extra_float_digits = 3");
}

// DISCARD ALL would also drop the prepared statements.
void Connection::reset_session() {
  for (const char* sql : {"set session authorization default", "reset all", "unlisten *"}) send(sql);
  set_formats();
}

void Connection::on_notice(void* self, const PGresult* notice) noexcept {
  const std::string severity = field(notice, PG_DIAG_SEVERITY_NONLOCALIZED);
  const Diagnostics said = diagnose(notice);
  if (severity == "FATAL") static_cast<Connection*>(self)->farewell_ = said;
  log(severity == "WARNING" ? LogLevel::warning : LogLevel::debug, "PostgreSQL: " + said.message,
      {{"sqlstate", said.sqlstate}});
}

void Connection::require(int success) const {
  if (farewell_) throw Error(*farewell_);
  if (success == 0) refuse("08006", trimmed(PQerrorMessage(get())));
}

void Connection::send(const char* sql) const {
  require(PQsendQueryParams(get(), sql, 0, nullptr, nullptr, nullptr, nullptr, 0));
}

void Connection::sync() {
  require(PQpipelineSync(get()));
  unsent_ = PQflush(get()) != 0;
}

void Connection::cork(bool corked) const noexcept {
  const int value = corked ? 1 : 0;
  setsockopt(socket_->fd(), IPPROTO_TCP, TCP_CORK, &value, sizeof value);  // A Unix socket has no packets.
}

Answer Connection::collect(std::size_t expected, ext::FunctionRef<void()> wait) {
  Answer answer;
  answer.results.reserve(expected);
  for (bool after_end = false;;) {
    while (PQisBusy(get()) == 1) wait();
    reads_ = received_ = 0;
    Result result(PQgetResult(get()));
    const PGresult* const native = result.native();
    // Null ends the results of one statement.
    require(!std::exchange(after_end, native == nullptr) || native != nullptr);
    if (native == nullptr) continue;
    switch (PQresultStatus(native)) {
      case PGRES_PIPELINE_SYNC: return answer;
      case PGRES_PIPELINE_ABORTED: break;
      case PGRES_TUPLES_OK:
      case PGRES_COMMAND_OK:
      case PGRES_EMPTY_QUERY: answer.results.push_back(std::move(result)); break;
      case PGRES_COPY_IN:
      case PGRES_COPY_OUT: refuse("0A000", "COPY to or from the client is not supported");
      default: {
        if (field(native, PG_DIAG_SEVERITY_NONLOCALIZED) != "ERROR") throw Error(diagnose(native));
        answer.failure = diagnose(native);
        const std::string source = field(native, PG_DIAG_SOURCE_FUNCTION);
        answer.stale = source == "RevalidateCachedQuery" || source == "FetchPreparedStatement";
      }
    }
  }
}

Answer Connection::collect_quickly() {
  const TimePoint deadline = now() + patience;
  return collect(1, [&] {
    if (now() >= deadline) refuse("08006", "the server does not answer");
    exchange(deadline);
  });
}

void Connection::execute(const char* sql) {
  send(sql);
  sync();
  if (const Answer answer = collect_quickly(); answer.failure) throw Error(*answer.failure);
}

bool Connection::is_ready() const noexcept {
  pollfd polled{socket_->fd(), static_cast<short>(unsent_ ? POLLIN | POLLOUT : POLLIN), 0};
  return poll(&polled, 1, 0) > 0;
}

bool Connection::exchange(TimePoint deadline) {
  socket_->await(io::Operation::readable);
  if (unsent_) socket_->await(io::Operation::writable);
  // libpq does not say whether it has emptied the socket, and epoll reports only what is new.
  ready_ = edge_triggered_ && is_ready();
  changed_.wait({"PostgreSQL"}, [this] { return ready_ || interrupted_.load(); }, deadline);
  if (ready_) receive();
  return !interrupted_.load() || !interrupted_.exchange(false);
}

void Connection::receive() {
  // libpq does not say how large a result has grown either. So if it takes many reads, watch the socket.
  constexpr std::size_t least_read = 8192;
  const std::size_t unread =
      ++reads_ > 4 && PQtransactionStatus(get()) == PQTRANS_ACTIVE ? socket_->unread() : 0;
  if (unsent_) unsent_ = PQflush(get()) != 0;
  require(PQconsumeInput(get()));
  // One read may leave a part of a TLS record behind, which no poll would report.
  if (const auto* const tls = static_cast<const SSL*>(PQsslStruct(get(), "OpenSSL"))) {
    while (SSL_pending(tls) > 0) require(PQconsumeInput(get()));
  }
  if (unread == 0) return;
  received_ += std::max(unread - std::min(unread, socket_->unread()), std::min(unread, least_read));
  if (received_ > max_result_)
    refuse("54000",
           "a result has more than max_result, " + std::to_string(max_result_) + " bytes; use stream");
}

void Connection::check() {
  for (;; receive()) {
    while (take_notification()) {  // This parses what has come.
    }
    if (!is_ready()) break;
  }
  require(1);
}

void Connection::interrupt() noexcept {
  interrupted_.store(true);
  changed_.notify();
}

// `PQcancel` returns when the server has signalled the session, and blocks for as long as a server hangs. So
// it gets a thread that nothing waits for.
void Connection::cancel() const {
  Promise<bool> done;
  const Future<bool> sent = done.future();
  std::thread([request = std::shared_ptr<PGcancel>(PQgetCancel(get()), PQfreeCancel),
               promise = std::move(done)] {
    std::array<char, 256> error{};
    promise.set_value(PQcancel(request.get(), error.data(), error.size()) == 1);
  }).detach();
  try {
    if (with_timeout(patience, [&] { return sent.get(); })) return;
  } catch (const TimedOut&) {  // NOLINT(bugprone-empty-catch): reported below
  }
  refuse("08006", "the server takes no request to cancel a statement");
}

// The server ignores a request that comes before a statement has begun, and a request ends only one.
void Connection::cancel_all() {
  constexpr int most_requests = 10;
  constexpr auto cancel_interval = std::chrono::milliseconds(50);
  cancel();
  // What has not been sent whole never runs, once the connection is closed.
  if (unsent_) return;
  TimePoint due = now() + cancel_interval;
  try {
    // Null ends the results of one statement, and a second null those of all.
    for (int nulls = 0, requests = 1; nulls < 2;) {
      if (PQisBusy(get()) == 0) {
        reads_ = received_ = 0;
        const Result result(PQgetResult(get()));
        const ExecStatusType status = PQresultStatus(result.native());
        if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT) return;
        if (status == PGRES_PIPELINE_SYNC) {
          requests = 0;
          due = now() + cancel_interval / 10;
        }
        nulls = result.native() == nullptr ? nulls + 1 : 0;
      } else if (now() < due) {
        exchange(due);
      } else if (++requests <= most_requests) {
        cancel();
        due = now() + cancel_interval;
      } else {
        return log(LogLevel::warning,
                   "a statement may still be running on PostgreSQL, which has not cancelled it");
      }
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the server has had one request, and is now gone
  }
}

std::optional<Notification> Connection::take_notification() const {
  const std::unique_ptr<PGnotify, void (*)(void*)> taken(PQnotifies(get()), PQfreemem);
  if (!taken) return std::nullopt;
  return Notification{taken->relname, taken->extra};
}

}  // namespace weft::postgres::detail
