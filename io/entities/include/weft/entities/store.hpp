// What a store must do, for those who write one. A program that uses a store needs nothing from here.
//
// A store keeps one log for each kind of entity. A log is a sequence of records, each of one key, with
// offsets that rise from 1 and are never used again. A record is lines of text, which the store need not
// understand.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <weft/entities/errors.hpp>
#include <weft/ext/function_ref.hpp>
#include <weft/ext/ref.hpp>
#include <weft/time.hpp>

namespace weft::entities::store {

using Offset = std::uint64_t;  ///< Below 2^44.
using Time = std::int64_t;     ///< In milliseconds, by the store's clock.

/// A key is UTF-8, and has at least one byte.
inline constexpr std::size_t longest_key = 255;

struct Record {
  Offset offset = 0;
  std::string key;
  std::string lines;
};

/// What an entity is rebuilt from.
struct History {
  std::string lines;  ///< Those of its latest snapshot, and then those of each later record.
  std::size_t snapshot_bytes = 0;
  /// Of its last record. With no lines it is zero, or any mark that the store wants back as
  /// `Append::previous`.
  Offset last = 0;
  std::string damage;  ///< Why `lines` are not whole, if they are not. `last` must still be right.
};

/// A record on its way into the log. A key has one such at a time.
class Append : public ext::Counted {
 public:
  /// The store calls this once, on any thread and under no lock: with the record's offset when the record is
  /// on disk, or else with an error. It may call `Log::append`, and never waits.
  virtual void finish(Offset offset, const std::exception_ptr& error) noexcept = 0;

  std::string key;
  Offset previous = 0;  ///< The append must fail unless this is the key's last record.
  std::string lines;
  /// Stands for the key's whole history up to and including this record. A store may fail to keep it.
  std::optional<std::string> snapshot;
  bool discards_history =
      false;  ///< Once the snapshot is kept, the key's earlier records are of no more use.
  /// The key is no longer listed, and its earlier records must go. If the snapshot is empty, nothing of it
  /// need stay.
  bool erases = false;
  /// `Log::read_outgoing` must give this record, whatever is discarded or erased, until `Log::set_relayed`
  /// has passed it.
  bool has_outgoing = false;
};

class Reader {
 public:
  virtual ~Reader() = default;

  /// The next records, in order, and no more than some hundreds or a few megabytes. It is empty only if the
  /// end of the log has been reached and the deadline has passed.
  virtual std::vector<Record> next(TimePoint deadline) = 0;
};

/// A time at which an entity must be activated for its reminders.
struct Wake {
  Time at = 0;
  std::uint64_t id = 0;
  std::string key;
  auto operator<=>(const Wake&) const = default;
};

/// The request has not been answered, and belongs with the key's present owner. Sending it again is safe.
struct Moved : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A message from another entity has failed, and its receiver has too many reminders to put it off.
struct NoRoomToPostpone : StoreError {
  using StoreError::StoreError;
};

/// The entities of one kind in this process, as a store that several processes share sees them. Any loop.
class Server {
 public:
  /// Has the entity handle a request that some process gave to `Placement::call`, and waits until the result
  /// is stored. Throws `Moved`, `NoRoomToPostpone`, an error of `errors.hpp`, or the handler's exception.
  virtual std::string serve(std::string_view key, std::string request) = 0;

  /// Passivates the active entities whose keys match, and waits until their writes have ended.
  virtual void passivate(ext::FunctionRef<bool(std::string_view key)> matches) = 0;

 protected:
  ~Server() = default;
};

/// Which process owns which keys of one kind. Any loop.
class Placement {
 public:
  /// `call` must not send a request again after this long, because its receiver may forget the request.
  static constexpr std::chrono::minutes longest_call{5};

  /// Lets this process own keys, now that the `Server` is ready. It waits, and throws `StoreError`.
  virtual void join() = 0;

  /// Zero unless this process owns the key at this moment. It changes whenever another process may have owned
  /// the key in between. An append that ends when the key's epoch is no longer that of its load must fail
  /// with `Moved`. Never waits.
  virtual std::uint64_t epoch(std::string_view key) const noexcept = 0;

  /// Takes the request to `Server::serve` in the key's owner, again after `Moved` or the owner's end, and
  /// gives the result. `NoRoomToPostpone` and the errors of `errors.hpp` keep their types. Any thread.
  virtual std::string call(std::string_view key, std::string request) = 0;

  /// Calls `work` whenever this process is the one that relays the kind's messages and reminders, and cancels
  /// it when that ends. It returns only by cancellation. Two processes that overlap do no harm.
  virtual void lead(ext::FunctionRef<void()> work) = 0;

 protected:
  ~Placement() = default;
};

/// Any loop may call these. They wait and throw `StoreError`, except where noted.
class Log {
 public:
  virtual ~Log() = default;

  virtual History load(std::string_view key) = 0;
  /// Never waits. The runtime must not end before the append has finished, unless it is being cancelled.
  virtual void append(ext::Ref<Append> append) noexcept = 0;
  /// Gives each key that has a history, in any order. `visit` may wait for long.
  virtual void each_key(ext::FunctionRef<void(std::string)> visit) = 0;
  /// The records past `after`, of one key or, if that is empty, of all.
  virtual std::unique_ptr<Reader> read(std::string_view key, Offset after) = 0;

  /// The records that have outgoing lines, past `after` and past the highest offset that `set_relayed` has
  /// had.
  virtual std::unique_ptr<Reader> read_outgoing(Offset after) = 0;
  /// The first of those records that are there now, for a caller that is not the relay.
  virtual std::vector<Record> peek_outgoing(Offset after) { return read_outgoing(after)->next(TimePoint()); }
  virtual void set_relayed(Offset offset) = 0;
  /// These records have been relayed, though an earlier one has not. A store that keeps copies of them may
  /// drop those.
  virtual void set_relayed_out_of_order(std::span<const Offset> /*offsets*/) {}
  /// A shared store keeps the relay's latest progress, up to 64 KiB of lines, for the other processes.
  virtual void set_relay_progress(std::string_view /*lines*/) {}
  virtual std::string relay_progress() { return {}; }

  /// The wakes are a set. Both of these may be repeated.
  virtual void add_wakes(std::span<const Wake> wakes) = 0;
  virtual void remove_wakes(std::span<const Wake> wakes) = 0;
  /// The earliest first.
  virtual std::vector<Wake> first_wakes(std::size_t limit) = 0;

  /// Null if this process is the store's only user. Never waits.
  virtual Placement* placement() noexcept { return nullptr; }
};

class Store {
 public:
  virtual ~Store() = default;

  /// `kind` is up to 64 letters, digits, `_` and `-`. `server` lives until `close` has returned. It may wait.
  virtual std::shared_ptr<Log> open(std::string_view kind, Server& server) = 0;

  /// The wall clock, unless the store is for tests. Any thread, as is the next.
  virtual Time time() const noexcept {
    using namespace std::chrono;
    return floor<milliseconds>(system_clock::now()).time_since_epoch().count();
  }
  /// The limit on a record's lines, and on a snapshot. At most 16 MiB.
  virtual std::size_t max_record_bytes() const noexcept { return std::size_t{16} << 20; }

  // A host ends by calling `leave`, stopping its entities and calling `close`. Both may wait, and may be
  // called on any thread, also after the runtime has ended.

  /// Hands this process's keys over to the others.
  virtual void leave() noexcept {}
  /// From now on the logs throw `StoreError`.
  virtual void close() noexcept = 0;
};

}  // namespace weft::entities::store
