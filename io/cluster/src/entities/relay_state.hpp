// What a kind's relay keeps on the brokers: how far it has come, and when to wake which entity.
//
// JetStream cannot sort by time. So the process that leads reads all wakes once and then follows the stream,
// and it keeps the earliest in memory. When those are used up, it reads the stream again.
#pragma once

#include <map>
#include <span>

#include <weft/mutex.hpp>

#include "record.hpp"
#include "stream.hpp"

namespace weft::cluster::detail {

/// Any loop. Its calls wait, and throw `StoreError`.
class RelayState {
 public:
  RelayState(std::shared_ptr<StoreContext> context, std::string_view kind);

  /// The offset up to which the log has been relayed. Nothing if the kind has never had outgoing lines.
  std::optional<storage::Offset> relayed() const;
  /// Sets it, unless it has been set.
  void start_at(storage::Offset offset) const;
  void set_relayed(storage::Offset offset) const;
  void set_progress(std::string_view lines) const;
  std::string progress() const;

  void add_wakes(std::span<const storage::Wake> wakes) const;
  void remove_wakes(std::span<const storage::Wake> wakes);
  std::vector<storage::Wake> first_wakes(std::size_t limit);

 private:
  void note(const StoredMessage& message);

  const EntityStream stream_;
  const std::string relayed_subject_;

  Mutex mutex_;                                      ///< Guards the rest.
  std::map<storage::Wake, std::uint64_t> earliest_;  ///< With the sequence of each.
  std::optional<storage::Wake> horizon_;  ///< This wake and all later ones are left out of `earliest_`.
  std::uint64_t read_up_to_ = 0;
};

}  // namespace weft::cluster::detail
