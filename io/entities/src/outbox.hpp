// The messages that a kind's entities have stored for other entities.
//
// The relay delivers them in the background. An entity that sends to another and then calls it cannot wait
// for that: the relay may be in another process, or waiting for this very handler. So the caller does the
// relay's work for that one receiver. The receiver ignores whichever copy comes second.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <weft/entities/ref.hpp>
#include <weft/entities/store.hpp>
#include <weft/mutex.hpp>

namespace weft::entities::detail {

using Receiver = std::pair<std::string, std::string>;  ///< A kind and a key.

/// One receiver's messages.
struct Batch {
  store::Offset after = 0;            ///< It has what follows this offset.
  std::vector<std::string> requests;  ///< Each within the limit of a record.
};

/// The messages in the records, except those for `skipped`.
std::map<Receiver, Batch> batch_messages(const Kind& kind, std::span<const store::Record> records,
                                         ext::FunctionRef<bool(const Receiver&)> skipped);

/// Any loop.
class Outbox {
 public:
  explicit Outbox(const Kind& kind) noexcept : kind_(kind) {}

  /// Takes to `receiver` all the kind's messages for it up to the offset `until`, and waits until it has
  /// stored them. Throws as an ask does.
  void deliver(const AnyRef& receiver, store::Offset until);

  /// For the relay: all receivers but the stuck ones have their messages up to `offset`.
  void publish_progress(store::Offset offset, std::set<Receiver> stuck);

 private:
  struct Page;

  void note_progress(store::Offset offset, std::set<Receiver> stuck);
  void read_progress();
  /// The offset up to which the receiver is known to have its messages.
  store::Offset known_to(const Receiver& receiver);
  /// A page that goes on from `after`. The log must have reached `until`, which is past that.
  std::shared_ptr<Page> page_after(store::Offset after, store::Offset until);

  const Kind& kind_;
  Mutex reading_;
  /// The latest reads, under `reading_`. The entities of one group commit come here together, and share them.
  std::deque<std::shared_ptr<Page>> pages_;

  std::mutex mutex_;  ///< Guards the rest.
  store::Offset relayed_ = 0;
  std::set<Receiver> stuck_;
  /// For recent receivers. It matters where the relay is in another process, or the receiver is stuck.
  std::map<Receiver, store::Offset> delivered_;
};

}  // namespace weft::entities::detail
