// The messages that a kind's entities have stored for other entities.
//
// The relay delivers them in the background. An entity that sends to another and then calls it cannot wait
// for that: the relay may be in another process, or waiting for this very handler. So the caller does the
// relay's work for that one receiver. The receiver ignores whichever copy comes second.
#pragma once

#include <bitset>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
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

/// `visit` is told each message's sender and receiver, and leaves the message out if it returns false.
std::map<Receiver, Batch> batch_messages(const Kind& kind, std::span<const store::Record> records,
                                         ext::FunctionRef<bool(const std::string&, const Receiver&)> visit);

/// A set of receivers that may seem to have others too.
using ReceiverFilter = std::bitset<64>;

inline std::size_t filter_bit(std::string_view key) noexcept {
  return std::hash<std::string_view>()(key) % ReceiverFilter().size();
}

/// Any loop.
class Outbox {
 public:
  explicit Outbox(const Kind& kind) noexcept : kind_(kind) {}

  /// Takes to `receiver` all the kind's messages for it up to the offset `until`, and waits until it has
  /// stored them. Gives the other receivers that may still lack a message of `sender`.
  ReceiverFilter deliver(const std::string& sender, const AnyRef& receiver, store::Offset until);

 private:
  struct Page;

  /// The log must have reached `until`, which is past `after`.
  std::shared_ptr<Page> page_after(store::Offset after, store::Offset until);

  const Kind& kind_;
  Mutex mutex_;
  /// The latest reads, under `mutex_`. The entities of one group commit come here together, and share them.
  std::deque<std::shared_ptr<Page>> pages_;
};

}  // namespace weft::entities::detail
