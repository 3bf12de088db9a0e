// How a worker runs calls.
#include <algorithm>
#include <cctype>
#include <initializer_list>

#include <weft/cancel.hpp>

#include "worker.hpp"

namespace weft::postgres::detail {
namespace {

using namespace std::chrono_literals;

/// A SELECT that takes longer than this, with its round trip, is not quick.
constexpr auto quick = 10ms;
/// How long calls that are not quick may hold up the rest of their batch, and the pause between two requests
/// to cancel.
constexpr auto hold_up_limit = 100ms;
/// A statement that has ignored this many requests to cancel costs its connection.
constexpr int most_requests = 50;
/// How long a statement may go on once the runtime's end has cancelled its worker. It may be a task's
/// cleanup.
constexpr auto cleanup_limit = 1s;

bool has_tag(const Result& result, std::string_view tag) {
  return std::string_view(PQcmdStatus(result.native())).starts_with(tag);
}

bool has_any_tag(const Result& result, std::initializer_list<std::string_view> tags) {
  return std::ranges::any_of(tags, [&](std::string_view tag) { return has_tag(result, tag); });
}

bool may_change_settings(std::string_view sql, const Result& result) {
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  return has_any_tag(result, {"SET", "RESET", "DISCARD", "LISTEN"}) ||
         !std::ranges::search(sql, std::string_view("set_config"), {}, lower).empty();
}

/// Whether a change of the schema can cause this failure: a bad value, name or type.
bool is_suspect(const Answer& answer) {
  return answer.failure && (answer.stale || answer.failure->sqlstate.starts_with("22") ||
                            answer.failure->sqlstate.starts_with("42"));
}

}  // namespace

Pool::SharedTime Worker::shared_time(const Call& call, TimePoint time) {
  std::chrono::nanoseconds sum{0};
  for (StatementReader reader(call.statements); const auto statement = reader.next();) {
    const Entry* entry = cache_.find(statement->sql);
    if (entry == nullptr || entry->name.empty() || !entry->quick || entry->shares_from > time) return {};
    sum += entry->usual_time;
  }
  return sum;
}

void Worker::run_together() {
  const ext::LoopReference alive;
  has_cancelled_ = false;
  batch_started_ = started_;
  connection_->cork(true);
  for (ext::Ref<Call>& call : batch_) {
    if (check_parameters(*call)) {
      pool_->repeat(*std::exchange(call, {}));
    } else {
      send(*call, true);
    }
  }
  connection_->cork(false);
  std::erase(batch_, ext::Ref<Call>());
  for (ext::Ref<Call>& call : batch_) {
    Answer answer = collect(*call, &call != &batch_.back());
    learn(*call, answer);
    if (is_suspect(answer) || (has_cancelled_ && answer.failure && answer.failure->sqlstate == "57014")) {
      pool_->repeat(*std::exchange(call, {}));
    } else {
      pool_->finish(*std::exchange(call, {}), std::move(answer));
    }
  }
  batch_.clear();
}

void Worker::run_alone() {
  const ext::LoopReference alive;
  Call& call = *batch_.front();
  bool named = !session_ && pool_->options.prepared_statements > 0;
  for (StatementReader reader(call.statements); const auto statement = reader.next();)
    named = cache_.find_or_add(statement->sql).ordinary && named;
  Answer answer = attempt(call, named);
  if (is_suspect(answer) && is_outdated(call, answer, named)) answer = attempt(call, named);
  if (!session_ && connection_->in_transaction()) {
    connection_->execute("rollback");
    if (!answer.failure)
      answer.failure = {"25001",
                        "a transaction was left open, and is rolled back; use Database::transaction"};
  }
  if (!session_ && !answer.failure && answer.results.size() == 1 &&
      has_any_tag(answer.results.front(), {"SET", "LISTEN"})) {
    answer.failure = {"25P01",
                      "a SET or LISTEN by itself has no effect, because the next statement may get another "
                      "connection; use the URL, Database::transaction or Database::listen"};
  }
  pool_->finish(call, std::move(answer));
  batch_.clear();
}

Answer Worker::attempt(const Call& call, bool named) {
  Answer answer;
  answer.failure = describe(call, named);
  if (!answer.failure) answer.failure = check_parameters(call);
  if (!answer.failure && call.cancelled.load()) answer.failure = cancelled_by_caller();
  if (answer.failure) return answer;
  started_ = now();
  send(call, named);
  answer = collect(call, false);
  learn(call, answer);
  return answer;
}

/// After a suspect failure: forgets what the statements looked like, and tells whether to try them again.
bool Worker::is_outdated(const Call& call, const Answer& answer, bool named) {
  const auto all_types = [&] {
    std::vector<std::optional<std::vector<Oid>>> types;
    for (StatementReader reader(call.statements); const auto statement = reader.next();)
      types.push_back(cache_.find(statement->sql)->types);
    return types;
  };
  const auto before = all_types();
  for (StatementReader reader(call.statements); const auto statement = reader.next();)
    cache_.invalidate(*cache_.find(statement->sql));
  return named && (answer.stale || (!describe(call, named) && all_types() != before));
}

void Worker::learn(const Call& call, const Answer& answer) {
  const TimePoint time = now();
  const auto took = time - std::exchange(started_, time);
  std::size_t index = 0;
  for (StatementReader reader(call.statements); const auto statement = reader.next(); ++index) {
    Entry& entry = *cache_.find(statement->sql);
    if (!entry.ordinary && index < answer.results.size()) {
      const Result& result = answer.results[index];
      if (may_change_settings(statement->sql, result)) {
        must_reset_ = true;
      } else {
        if (has_tag(result, "SELECT")) entry.shares_from = time;
        entry.ordinary = has_any_tag(result, {"SELECT", "INSERT", "UPDATE", "DELETE", "MERGE"});
      }
    }
    entry.quick = took < quick;
    const auto own_time = took / static_cast<long>(call.statements.size());
    entry.usual_time += entry.usual_time == 0ns ? own_time : (own_time - entry.usual_time) / 8;
    // One that is very slow only at times must not hold others up each time.
    if (took >= hold_up_limit) entry.shares_from = std::max(entry.shares_from, time + 100 * took);
  }
}

/// Learns the types of the parameters, and prepares the statements if they are to be `named`.
std::optional<Diagnostics> Worker::describe(const Call& call, bool named) {
  for (StatementReader reader(call.statements); const auto statement = reader.next();) {
    Entry& entry = *cache_.find(statement->sql);
    if (named ? !entry.name.empty() : entry.types || statement->parameters == 0) continue;
    const std::string name = named ? cache_.new_name() : "";
    connection_->require(PQsendPrepare(connection_->get(), name.c_str(), statement->c_str(), 0, nullptr));
    connection_->require(PQsendDescribePrepared(connection_->get(), name.c_str()));
    connection_->sync();
    Answer answer = collect(call, false);
    if (named && !answer.results.empty()) entry.name = name;
    if (answer.failure) {
      cache_.invalidate(entry);
      return std::move(answer.failure);
    }
    const PGresult* description = answer.results.back().native();
    entry.types.emplace();
    for (int i = 0; i < PQnparams(description); ++i) entry.types->push_back(PQparamtype(description, i));
  }
  return std::nullopt;
}

std::optional<Diagnostics> Worker::check_parameters(const Call& call) {
  for (StatementReader reader(call.statements); const auto statement = reader.next();) {
    const auto& types = cache_.find(statement->sql)->types;
    if (types && types->size() != statement->parameters) {
      return Diagnostics{"42P02", "the statement has " + std::to_string(types->size()) +
                                      " parameters, and was given " + std::to_string(statement->parameters)};
    }
    for (std::size_t i = 0; i < statement->parameters; ++i) {
      if (const char* reason = misfit(reader.next_parameter(), (*types)[i]))
        return Diagnostics{"22023", "cannot send parameter $" + std::to_string(i + 1) + ": " + reason};
    }
  }
  return std::nullopt;
}

void Worker::send(const Call& call, bool named) {
  for (StatementReader reader(call.statements); const auto statement = reader.next();) {
    const Entry& entry = *cache_.find(statement->sql);
    values_.resize(statement->parameters);
    lengths_.resize(statement->parameters);
    formats_.resize(statement->parameters);
    for (std::size_t i = 0; i < statement->parameters; ++i) {
      const Parameter parameter = reader.next_parameter();
      values_[i] = parameter.kind != Kind::null ? parameter.text.data() : nullptr;
      lengths_[i] = static_cast<int>(parameter.text.size());
      formats_[i] = is_raw(parameter, (*entry.types)[i]) ? 1 : 0;
    }
    const auto count = static_cast<int>(statement->parameters);
    connection_->require(named ? PQsendQueryPrepared(connection_->get(), entry.name.c_str(), count,
                                                     values_.data(), lengths_.data(), formats_.data(), 0)
                               : PQsendQueryParams(connection_->get(), statement->c_str(), count, nullptr,
                                                   values_.data(), lengths_.data(), formats_.data(), 0));
  }
  connection_->sync();
}

Answer Worker::collect(const Call& call, bool holds_up_others) {
  // The server ignores a request that comes before the statement has begun, so requests are repeated.
  TimePoint due = holds_up_others ? std::max(batch_started_ + hold_up_limit, started_ + quick) : TimePoint();
  int requests = 0;
  TimePoint last_chance = never;
  return connection_->collect(call.statements.size(), [&] {
    const bool must_stop = holds_up_others || call.cancelled.load();
    try {
      connection_->exchange(must_stop ? due : never);
    } catch (const Cancelled&) {
      last_chance = std::min(last_chance, now() + cleanup_limit);
      if (must_stop || call.foreign || now() >= last_chance) throw;
      shield([&] { connection_->exchange(last_chance); });
    }
    if (!must_stop || PQisBusy(connection_->get()) == 0 || now() < due) return;
    if (++requests > most_requests) refuse("08006", "a statement could not be cancelled");
    has_cancelled_ = true;
    connection_->cancel();
    due = now() + hold_up_limit;
  });
}

}  // namespace weft::postgres::detail
