// A load takes one round trip for each record back to a snapshot. An entity with a large snapshot has many
// such records, because snapshots are then rare. So every sixteenth record of that entity carries a *recap*:
// the lines of the fifteen before it, which a load then passes over.
#pragma once

#include <string>
#include <unordered_map>

#include "record.hpp"

namespace weft::cluster::detail {

/// The latest lines of the keys that need recaps. Forgetting a key only makes its next load slower.
class Recaps {
 public:
  /// What has followed a key's last snapshot or recap.
  struct Tail {
    storage::Offset after = 0;  ///< The record before these.
    storage::Offset last = 0;
    std::size_t records = 0;
    std::string lines{};
  };

  /// No recap is larger than `most_bytes`.
  explicit Recaps(std::size_t most_bytes) noexcept : most_bytes_(most_bytes) {}

  /// Tells of a key whose latest snapshot has this size.
  void start(const std::string& key, std::size_t snapshot_bytes, Tail tail);
  /// `body`, with a recap if one is due. That is valid until the next call of any function here.
  RecordBody with_recap(const storage::Append& append, RecordBody body) const;
  /// Tells that the record has been stored.
  void stored(const storage::Append& append, const RecordBody& body, storage::Offset offset);

 private:
  /// Takes the key's tail out, if it has one.
  std::optional<Tail> take(const std::string& key);
  void keep(const std::string& key, Tail tail);

  const std::size_t most_bytes_;
  std::unordered_map<std::string, Tail> tails_;
  std::size_t bytes_ = 0;
};

}  // namespace weft::cluster::detail
