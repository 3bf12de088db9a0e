#include <algorithm>
#include <cctype>
#include <stdexcept>

#include <weft/cancel.hpp>
#include <weft/metrics.hpp>
#include <weft/redis/client.hpp>
#include <weft/tracing.hpp>

#include "connections.hpp"

namespace weft::redis {
namespace {

void describe_call(const tracing::Span& span, const detail::Settings& settings,
                   const detail::Request& request) {
  std::string name = request.atomic ? "MULTI" : "PIPELINE";
  if (request.words.empty()) {
    span.set("db.operation.batch.size", request.replies - (request.atomic ? 2 : 0));
  } else {
    name = request.words[0].text().substr(0, 32);
    for (char& c : name) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  }
  span.rename(name);
  span.set("db.operation.name", name);
  span.set("db.system.name", "redis");
  span.set("db.namespace", std::to_string(settings.database));
  span.set("server.address", settings.path.empty() ? settings.host : settings.path);
  if (settings.path.empty()) span.set("server.port", settings.port);
}

void throw_first_error(std::vector<Reply>& replies) {
  const auto failed = std::ranges::find(replies, Reply::Kind::error, &Reply::kind);
  if (failed != replies.end()) throw Error(std::string(failed->text), std::move(replies));
}

}  // namespace

void Executor::exchange(const detail::Request& request, Reply* replies,
                        ext::FunctionRef<void()> check) const {
  static const metrics::Counter commands("weft_redis_commands_total", "Commands that have been answered.");
  if (!lease_ && request.effects.depends) {
    throw std::invalid_argument(
        "this Redis command depends on its connection; use Client::session, Client::transaction or the URL");
  }
  const tracing::Span span("redis", tracing::SpanKind::client);
  if (span.recording()) describe_call(span, client_->settings, request);
  try {
    client_->on_loop(lease_ ? lease_->loop : nullptr, [&] {
      lease_ ? lease_->exchange(request, replies) : client_->connections->exchange(request, replies);
    });
    commands.add(request.replies);
    check();
  } catch (const Error& error) {
    // A script may answer with any text, which must not become a label.
    const bool is_code = error.code.size() < 20 &&
                         std::ranges::all_of(error.code, [](char c) { return c >= 'A' && c <= 'Z'; });
    const std::string code = is_code ? error.code : "ERR";
    metrics::Counter("weft_redis_errors_total", "Calls that failed.", {{"code", code}}).add();
    span.set("db.response.status_code", code);
    span.fail(code);  // The server's text may quote an argument.
    throw;
  } catch (...) {
    span.fail(std::current_exception());
    throw;
  }
}

Reply Executor::run_words(detail::Words words) const {
  Reply reply;
  exchange(detail::Request(words), &reply, [&] {
    if (reply.kind == Reply::Kind::error) throw Error(reply.text);
  });
  return reply;
}

std::vector<Reply> Executor::run(const Pipeline& commands) const {
  std::vector<Reply> replies(commands.size());
  if (replies.empty()) return checkpoint(), replies;
  exchange(detail::Request(commands), replies.data(), [&] { throw_first_error(replies); });
  return replies;
}

std::optional<std::vector<Reply>> Executor::run_atomically(const Pipeline& commands) const {
  const detail::Request request(commands, true);
  if (request.effects.depends)
    throw std::invalid_argument("a Redis transaction cannot hold a command that depends on its connection");
  std::vector<Reply> replies(request.replies);
  exchange(request, replies.data(), [&] {
    // If a command was refused, none has run.
    const auto refused = std::ranges::find(replies, Reply::Kind::error, &Reply::kind);
    if (refused != replies.end()) throw Error(refused->text);
    throw_first_error(replies.back().elements);
  });
  if (replies.back().kind == Reply::Kind::nil) return std::nullopt;
  return std::move(replies.back().elements);
}

Client::Client(std::string_view url, Options options)
    : Executor(std::make_shared<detail::ClientState>(url, std::move(options)), nullptr) {}

void Client::in_session(ext::FunctionRef<void(const Session&)> body) const {
  std::shared_ptr<detail::Lease> lease;
  client_->on_loop(nullptr, [&] { lease = std::make_shared<detail::Lease>(*client_->connections); });
  const Session session(client_, lease);
  const auto end =
      defer([&] { session.client_->on_loop(lease->loop, [&] { lease->end(); }); }, std::chrono::hours::max());
  body(session);
}

}  // namespace weft::redis
