// The task that runs calls on one connection.
//
// A statement is prepared under a name the second time that it runs. If the schema has changed since, it
// fails before it has any effect, and is prepared and sent again. Inside a transaction that failure would be
// final, so there the server parses each statement anew.
//
// Calls that wait for a connection may go out together, each followed by a sync, which makes it a transaction
// of its own. A request to cancel stops whatever the server runs when it arrives. So only SELECTs that have
// been quick go together, and no request is sent for a caller while another's call is on the connection. Only
// if one holds up the rest is it stopped. Whichever call that hits has been rolled back, and runs again by
// itself.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <weft/ext/alarm.hpp>

#include "pool.hpp"
#include "statement_cache.hpp"
#include "types.hpp"

namespace weft::postgres::detail {

inline Diagnostics cancelled_by_caller() { return {"57014", "the statement was cancelled"}; }
inline Diagnostics transaction_ended() { return {"25P01", "the transaction has ended"}; }

class Worker : Member, ext::Alarm {
 public:
  /// Starts one on the calling loop. The pool has counted it as opening.
  static void spawn(const std::shared_ptr<Pool>& pool);

  explicit Worker(std::shared_ptr<Pool> pool);
  ~Worker() { pool_->remove(*this); }

 private:
  using Entry = StatementCache::Entry;

  void run();
  bool open();
  void serve();
  bool rest(TimePoint until);
  void serve_session();
  void tidy();
  void fail(const Diagnostics& reason);

  Pool::SharedTime shared_time(const Call& call, TimePoint time);
  void run_together();
  void run_alone();
  Answer attempt(const Call& call, bool named);
  bool is_outdated(const Call& call, const Answer& answer, bool named);
  void learn(const Call& call, const Answer& answer);

  std::optional<Diagnostics> describe(const Call& call, bool named);
  std::optional<Diagnostics> check_parameters(const Call& call);
  void send(const Call& call, bool named);
  Answer collect(const Call& call, bool holds_up_others);

  const std::shared_ptr<Pool> pool_;
  std::optional<Connection> connection_;
  StatementCache cache_;
  Batch batch_;  ///< The calls that it must still answer. One that has been answered is null.
  std::shared_ptr<Session> session_;
  TimePoint batch_started_;
  TimePoint started_;           ///< When the server began on the present call.
  bool has_cancelled_ = false;  ///< A request to cancel has been sent for the present batch.
  bool must_reset_ = false;     ///< A statement may have changed settings, which no other caller must get.

  // For libpq.
  std::vector<const char*> values_;
  std::vector<int> lengths_;
  std::vector<int> formats_;
};

}  // namespace weft::postgres::detail
