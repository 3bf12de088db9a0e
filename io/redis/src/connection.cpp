#include "connection.hpp"

#include <algorithm>
#include <system_error>
#include <vector>

#include <weft/cancel.hpp>
#include <weft/io/tcp.hpp>
#include <weft/io/uds.hpp>
#include <weft/metrics.hpp>

namespace weft::redis::detail {
namespace {

/// Callers wait while this many places are taken, most of which may be those of cancelled calls.
constexpr std::size_t most_places = 65536;

/// How long a cancelled caller waits to learn whether its command has taken an item.
constexpr std::chrono::milliseconds grace(500);

const metrics::Gauge& open_connections() {
  static const metrics::Gauge gauge("weft_redis_connections", "Open connections, apart from subscriptions.");
  return gauge;
}

}  // namespace

ByteStream dial(const Settings& settings) {
  if (settings.secure) return settings.options.tls(settings.host, settings.port);
  if (!settings.path.empty()) return uds::connect(settings.path);
  return tcp::connect(settings.host, settings.port);
}

Pipeline greeting(const Settings& settings) {
  Pipeline commands;
  if (!settings.user.empty()) {
    commands.add("AUTH", settings.user, settings.password);
  } else if (!settings.password.empty()) {
    commands.add("AUTH", settings.password);
  }
  if (settings.database != 0) commands.add("SELECT", settings.database);
  return commands;
}

/// On its caller's stack.
struct Connection::Call {
  explicit Call(Reply* replies) noexcept : next_reply(replies) {}
  Call(const Call&) = delete;
  ~Call() {
    if (place != nullptr) place->call = nullptr;
  }

  bool wait(TimePoint deadline = never) { return place == nullptr || done.wait({"Redis"}, deadline); }

  Reply* next_reply;
  Place* place = nullptr;  ///< Null once it has ended.
  bool failed = false;
  ext::Notify done;
  ext::LoopReference alive;
};

Connection::Connection(ByteStream stream, const Options& options)
    : StreamDriver(std::move(stream)),
      Alarm([](Alarm& self) noexcept { static_cast<Connection&>(self).fail("the server is silent"); }),
      reader_(options.max_reply),
      reply_timeout_(options.reply_timeout) {
  set_referenced(false);
  retain();
  open_connections().add(1);
  receive_up_to(io::ProtocolTransport::high_water);
}

ext::Ref<Connection> Connection::open(const Settings& settings) try {
  return with_timeout(settings.options.connect_timeout, [&] {
    ByteStream stream = dial(settings);
    stream.flush();  // A driver needs a stream that this loop has used.
    auto connection = ext::Ref<Connection>::adopt(new Connection(std::move(stream), settings.options));
    try {
      Pipeline commands = greeting(settings);
      std::vector<Reply> replies(commands.add("CLIENT", "ID").size());
      connection->exchange(Request(commands), replies.data());
      if (replies.back().kind == Reply::Kind::integer) connection->id_ = replies.back().integer;
      replies.pop_back();
      for (const Reply& reply : replies) {
        if (reply.kind == Reply::Kind::error) throw Error(reply.text);
      }
    } catch (...) {
      connection->fail("it could not log in");
      throw;
    }
    connection->logged_in_ = true;
    return connection;
  });
} catch (const Error& error) {
  if (error.code != "LOST") throw;
  throw Error("UNAVAILABLE cannot log in: " + std::string(error.what()));
} catch (const std::runtime_error& error) {
  throw Error("UNAVAILABLE cannot connect: " + std::string(error.what()));
}

void Connection::await_room() {
  while (is_open() && (output().size() >= io::ProtocolTransport::high_water || places_.size() >= most_places))
    room_.wait({"room in a connection to Redis"});
  if (!is_open()) throw Error("UNAVAILABLE the connection has ended: " + failure_);
}

void Connection::send(const Request& request, Call& call) {
  Place& place = places_.emplace_back(&call, request.replies);
  try {
    request.write_to(output());
  } catch (...) {
    places_.pop_back();
    throw;
  }
  call.place = &place;
  send_output();
}

void Connection::check(const Call& call) const {
  if (call.failed) throw Error("LOST the connection ended before the reply came: " + failure_);
}

void Connection::exchange(const Request& request, Reply* replies) {
  await_room();
  Call call(replies);
  send(request, call);
  if (!armed()) arm(reply_timeout_.from_now());
  try {
    call.wait();
  } catch (const Cancelled&) {
    if (!request.effects.takes || !shield([&] { return call.wait(now() + grace); }) || call.failed) throw;
  }
  check(call);
}

void Connection::exchange_blocking(const Request& request, Reply* replies, Unblock unblock) {
  await_room();
  Call call(replies);
  send(request, call);
  disarm();
  try {
    call.wait();
  } catch (const Cancelled&) {
    try {
      const CancelScope scope(CancelScope::Kind::shield, now() + grace);
      // Again and again, because the command may not have reached the server yet.
      for (bool ended = call.place == nullptr; !ended && id_; ended = call.wait(now() + grace / 50))
        unblock(*id_);
    } catch (...) {  // NOLINT(bugprone-empty-catch): closing the connection ends the command too
    }
    const auto interrupted = [](const Reply& reply) {
      return reply.kind == Reply::Kind::error && reply.text.starts_with("UNBLOCKED");
    };
    fail("a blocking command was cancelled");  // A late request to unblock must find no other command.
    if (call.failed || std::all_of(replies, replies + request.replies, interrupted)) throw;
  }
  check(call);
}

void Connection::deliver(Reply& reply) {
  // A server that is full or protected says so before it is asked, and closes.
  if (reply.kind == Reply::Kind::error && !logged_in_ &&
      (reply.text.starts_with("ERR max number of clients") || reply.text.starts_with("DENIED")))
    throw Error(reply.text);
  if (places_.empty()) throw Error("LOST a reply to no command");
  Place& place = places_.front();
  if (place.call != nullptr) *place.call->next_reply++ = std::move(reply);
  if (--place.missing > 0) return;
  if (place.call != nullptr) {
    place.call->place = nullptr;
    place.call->done.notify_one();
  }
  places_.pop_front();
}

void Connection::on_input() noexcept try {
  while (Reply* reply = reader_.next(input())) deliver(*reply);
  if (input_ended()) {
    check_input();
    return fail("the server has closed it");
  }
  receive_up_to(io::ProtocolTransport::high_water);
  if (disarm() && !places_.empty()) arm(reply_timeout_.from_now());
  room_.notify_all();
} catch (const std::exception& error) {
  fail(error.what());
}

void Connection::on_output() noexcept {
  // A server that refuses the connection has said why, and the input brings that before it ends.
  if (output_error() != 0 && logged_in_) return fail(std::system_category().message(output_error()));
  // A large request that is still leaving is no silence.
  if (armed() && !output().empty()) arm(reply_timeout_.from_now());
  room_.notify_all();
}

void Connection::on_closed() noexcept {
  fail("the runtime has stopped");
  open_connections().add(-1);
  release();
}

void Connection::fail(std::string_view reason) noexcept {
  if (!is_open()) return;
  failure_ = reason;
  disarm();
  for (const Place& place : places_) {
    if (place.call == nullptr) continue;
    place.call->place = nullptr;
    place.call->failed = true;
    place.call->done.notify_one();
  }
  places_.clear();
  room_.notify_all();
  if (!closing()) close();
}

}  // namespace weft::redis::detail
