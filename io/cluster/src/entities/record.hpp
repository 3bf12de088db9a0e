// How keys and records are written on the brokers. docs/entities-cluster.md specifies it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <weft/entities/store.hpp>

namespace weft::cluster::detail {

namespace storage = entities::store;

/// How many shards a kind has. It is part of the format.
inline constexpr std::size_t entity_shards = 128;

std::size_t shard_of_key(std::string_view key) noexcept;

/// The key as one part of a subject.
std::string escape_key(std::string_view key);
/// The subject of the key's records, in the log whose subjects begin with `prefix`.
std::string record_subject(std::string_view prefix, std::string_view key);
std::string unescape_key(std::string_view escaped);

/// In `History::last`, and so in `Append::previous`: that record holds nothing, and may be removed. The next
/// record must follow it, but does not name it.
inline constexpr storage::Offset holds_nothing = storage::Offset{1} << 63;

/// A record as a message's body. The views lie in that body, or in an `Append`.
struct RecordBody {
  /// Nothing if the text is damaged. Throws `StoreError` for a later version of the format.
  static std::optional<RecordBody> parse(std::string_view text);
  static RecordBody of(const storage::Append& append) noexcept;
  std::string write() const;

  storage::Offset previous = 0;  ///< The record before it in the key's history, or zero.
  bool has_outgoing = false;
  bool discards = false;  ///< The key's earlier records are to be removed.
  bool erased = false;    ///< The key is not listed.
  std::string_view lines{};
  std::optional<std::string_view> snapshot{};
  /// The lines of the records between `previous` and this one. A record with a snapshot has none.
  std::optional<std::string_view> recap{};
};

}  // namespace weft::cluster::detail
