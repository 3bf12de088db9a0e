// Ownership: which process serves which shard of a name.
//
// The table. All that is agreed about a name is one value in JetStream, which changes only by
// compare-and-set. It lists the *members*, in the order in which they joined, each with its shards. A member
// reads the table, edits it and writes it back every three heartbeats, and at once when it has something to
// do. That write renews its lease on all of its shards. No member is special, and there is no vote.
//
// Leases. A member counts as the owner of its shards for four fifths of a lease from the moment at which it
// *sent* its last successful write. Another member may remove it after a whole lease from the moment at which
// that one first *read* the write. Each measures on its own clock, so the clocks need only run at about the
// same rate. A renewal and a removal are writes of the same value, so only one of the two succeeds. While
// the table cannot be read, nobody can renew, so the members start their counts again afterwards.
//
// Balance. The shards are divided evenly among the members that are not leaving, and the earliest members get
// what is left over. So the one shard of a singleton stays with the earliest member. A member with too few
// takes free shards. A member with too many marks some as *draining*, and frees them once its user has called
// `release`.
//
// All of this runs on the node's I/O thread, so busy loops do not cost a process its lease.
#pragma once

#include <atomic>
#include <map>
#include <string>
#include <vector>

#include "jetstream.hpp"

namespace weft::cluster::detail {

struct Member {
  std::string id{};
  std::uint64_t beat = 0;  ///< Rises with each write of the member's.
  std::int64_t lease_ms = 0;
  bool leaving = false;
  std::vector<std::size_t> shards{};
};
BOOST_DESCRIBE_STRUCT(Member, (), (id, beat, lease_ms, leaving, shards))

struct OwnerTable {
  int version = 1;
  std::vector<Member> members{};
  std::vector<std::size_t> unsettled{};  ///< Free shards whose last owner may still have writes on the way.
};
BOOST_DESCRIBE_STRUCT(OwnerTable, (), (version, members, unsettled))

/// This process as a member of one name.
class Ownership final : NodeEndpoint {
 public:
  /// Makes the stream of tables if it is missing, and throws as `JetStream` does. `name` may be any subject.
  Ownership(std::shared_ptr<NodeTransport> transport, const std::string& name, std::size_t shards);
  ~Ownership();

  // Any thread. These never wait.

  const std::string& id() const noexcept { return id_; }
  /// Zero unless this process owns the shard at this moment. It is new each time that the shard is acquired.
  std::uint64_t epoch(std::size_t shard) const noexcept;
  /// Whether this process owns the shard, and is to keep it.
  bool serves(std::size_t shard) const noexcept { return epoch(shard) != 0 && !shards_[shard].draining; }

  // Without the transport's lock.

  /// Waits until this process is in the table. Throws `TimedOut`.
  void join();
  /// Frees all shards, and waits until this process is out of the table: shielded, and for a lease at most.
  void leave() noexcept;
  /// Calls `work` each time that this process has come to own the shard, and cancels it when that ends or the
  /// shard is draining. Returns only by an exception. Loops only.
  [[noreturn]] void while_owner(std::size_t shard, ext::FunctionRef<void()> work);

  // Under the transport's lock.

  /// Whether this process has the shard in the table, even if its lease has lapsed, and is to keep it.
  bool keeps(std::size_t shard) const noexcept {
    return shards_[shard].epoch != 0 && !shards_[shard].draining;
  }
  /// The member that had the shard in the last table that was read. Empty if none had.
  const std::string& owner_of(std::size_t shard) const noexcept { return shards_[shard].owner; }
  bool has_shards() const noexcept;
  /// Whether no member is left to take shards.
  bool is_deserted() const noexcept { return leaving_ && !others_stay_; }

  /// Makes all shards drain, and takes no more.
  void begin_leaving();
  /// Frees the shard if it is draining.
  void release(std::size_t shard);

  /// A shard is *unsettled* for twelve leases after a write to it was given up with no answer, or its owner
  /// was removed. Such a write may still arrive. The next owner learns of that.
  void unsettle(std::size_t shard) noexcept;
  bool is_unsettled(std::size_t shard) const noexcept { return now() < shards_[shard].unsettled_until; }

  /// Notified when an owner changes, a shard begins to drain, or a lapsed lease is renewed.
  ext::Notify changed;
  /// Rises when a shard begins to drain or is lost.
  std::uint64_t losses = 0;

 private:
  struct Shard {
    std::atomic<std::uint64_t> epoch{0};  ///< Written under the lock.
    std::atomic<bool> draining{false};    ///< The same.
    bool released = false;                ///< It is to be left out of the next table.
    TimePoint unsettled_until{};
    std::string owner;
  };
  /// Since when a member's `beat` has been the same.
  struct Observation {
    std::uint64_t beat = 0;
    TimePoint since{};
  };
  enum class Step : std::uint8_t { idle, reading, writing };

  // Under the transport's lock.
  void receive(InboundFrame& frame) override;
  void on_heartbeat() override;
  /// Begins a round, at once or after the present one.
  void refresh();
  void send(Step step, OutboundFrame frame);
  void on_table(const ApiResponse& response);
  void on_written();
  bool is_renewal_due() const noexcept;
  void note_owners();
  /// Each of these edits `table_`, and says whether it has.
  bool remove_expired();
  bool update_own_entry();
  void drain(std::size_t shard);

  const std::shared_ptr<NodeTransport> transport_;
  const std::string id_;
  const std::string stream_;
  const std::string subject_;
  const std::string news_subject_;  ///< A member publishes here after any write but a plain renewal.
  std::vector<Shard> shards_;
  /// In nanoseconds since the machine started. A reader sees the epochs that were set before it.
  std::atomic<std::int64_t> valid_until_{0};

  OwnerTable table_;
  std::map<std::string, Observation> observations_;
  Step step_ = Step::idle;
  std::uint64_t step_began_ = 0;  ///< A heartbeat's number.
  TimePoint last_read_{};
  std::int64_t written_at_ = 0;  ///< When the present write was sent, by the clock of `valid_until_`.
  TimePoint next_expiry_ = never;
  std::uint64_t beat_ = 0;
  std::uint64_t epochs_ = 0;
  bool has_news_ = false;
  bool wants_round_ = false;
  bool joined_ = false;
  bool leaving_ = false;
  bool left_ = false;
  bool others_stay_ = false;
  std::string problem_;  ///< Why the last round failed, if the brokers said so.
};

}  // namespace weft::cluster::detail
