// Pipelined appends to one kind's log.
//
// Each append is one message, which JetStream stores only if the key's last record is the one that the entity
// knows. So of two processes that both take themselves for the owner, one fails. The appends of different
// keys do not wait for each other. Their acknowledgements come to subjects that end in a number, on a
// subscription of their own.
//
// An append is never sent twice. If no answer comes, it fails with `Moved`, the entity is loaded again, and
// the request is sent again.
#pragma once

#include <deque>
#include <vector>

#include "placement.hpp"
#include "recaps.hpp"

namespace weft::cluster::detail {

class Appender final : NodeEndpoint {
 public:
  /// `relay_subject` gets an empty message when a record with outgoing lines has been stored.
  Appender(std::shared_ptr<NodeTransport> transport, KindPlacement& placement, std::string prefix,
           std::string relay_subject);
  ~Appender();

  /// Stores `body`, whose views lie in the append, and has `run` finish the append. Any thread; never waits.
  void add(ext::Ref<storage::Append> append, const RecordBody& body) noexcept;

  /// Finishes the appends. When it is cancelled, all present and later appends fail.
  void run();

  Recaps recaps;  ///< Under the transport's lock.

 private:
  struct Entry {
    ext::Ref<storage::Append> append;  ///< Null once it has moved to `ended_`.
    RecordBody body;
    std::size_t shard = 0;
    std::uint64_t epoch = 0;
    std::size_t bytes = 0;
    std::uint64_t sequence = 0;   ///< In the outbox.
    std::uint64_t posted_in = 0;  ///< A heartbeat's number.
    storage::Offset offset = 0;
    std::exception_ptr error{};
  };

  // Under the transport's lock.
  void receive(InboundFrame& frame) override;
  void on_heartbeat() override;
  bool has_room() const noexcept;
  void post(Entry entry);
  void end(Entry& entry);
  /// Gives up the appends that were posted in this heartbeat or before it.
  void give_up(std::uint64_t heartbeat, const std::exception_ptr& error);
  /// Drops the ended entries at the front, and posts those that have room then.
  void advance();

  const std::shared_ptr<NodeTransport> transport_;
  KindPlacement& placement_;
  const std::string prefix_;  ///< Of the log's subjects.
  const std::string relay_subject_;

  // Under the transport's lock.
  std::deque<Entry> waiting_;
  std::deque<Entry> posted_;
  std::uint64_t first_number_ = 1;  ///< That of the first of `posted_`.
  std::size_t posted_bytes_ = 0;
  std::uint64_t advanced_in_ = 0;  ///< The heartbeat in which the first of `posted_` was last acknowledged.
  std::uint64_t last_hint_ = 0;    ///< The place in the outbox of the last message to `relay_subject_`.
  std::vector<Entry> ended_;
  ext::Notify has_ended_;
  std::exception_ptr closed_;
};

}  // namespace weft::cluster::detail
