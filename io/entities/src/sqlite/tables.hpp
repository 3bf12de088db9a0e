// The embedded store's file. `docs/entities-format.md` describes its tables.
//
// An append is one insert at the end of `log`. An index by key would cost it a random page too. In its place
// each record has the offset of its key's previous one, and `heads` has each key's last. That table is
// brought up to date only now and then: until that happens, the newer heads are in memory, and after a crash
// they are found from the end of the log.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <weft/entities/store.hpp>

#include "sqlite/connection.hpp"

namespace weft::entities::sqlite {

using store::Offset;

/// One thread at a time. Each call blocks, and throws `StoreError`.
class Tables {
 public:
  explicit Tables(const std::string& path);

  /// Calls `work` in one transaction, and returns once that is on disk. The functions that write are for
  /// `work` to call.
  void write(ext::FunctionRef<void()> work);
  /// The same for functions that only read.
  void read(ext::FunctionRef<void()> work);

  store::History load(std::string_view kind, std::string_view key);
  /// Writes. Zero, with nothing written, if `append.previous` is not the key's last record. Both arguments
  /// must last until `end_appends`, which must come before any other call.
  Offset append(std::string_view kind, const store::Append& append);
  void end_appends();
  /// Writes. Some of the keys past `after`, in order.
  std::vector<std::string> keys(std::string_view kind, std::string_view after);

  /// Adds some of the kind's records past `after` to `page`, perhaps none, and moves `after` on. False at the
  /// end.
  bool scan(std::string_view kind, Offset& after, std::vector<store::Record>& page);
  /// Some of those in the outbox. One that is damaged is reported and passed over.
  std::vector<store::Record> outgoing(std::string_view kind, Offset& after);
  /// Adds some offsets of the key's records, from `next` or else its last, back to `after`. Leaves `next` at
  /// the rest.
  void trace(std::string_view kind, std::string_view key, Offset after, Offset& next,
             std::vector<Offset>& newest_first);
  /// Takes some offsets off the back, and gives those records that are still there.
  std::vector<store::Record> fetch(std::string_view kind, std::string_view key,
                                   std::vector<Offset>& newest_first);

  /// For the tables that need no more than a statement.
  Connection& connection() noexcept { return connection_; }

 private:
  struct Head {
    Offset offset = 0;
    bool erased = false;  ///< Then `log` has no such record.
  };

  /// A row of `log` that has yet to be inserted.
  struct NewRecord {
    Offset offset;
    Offset previous;
    std::string_view kind;
    const store::Append* append;
  };

  void recover();
  void insert(const char* sql, std::span<const NewRecord> records);
  Head head_of(std::string_view kind, std::string_view key);
  void write_heads();
  void discard(std::string_view kind, std::string_view key, Offset last);
  void erase(std::string_view kind, const store::Append& append, Offset offset);
  const std::string& name_of(std::string_view kind, std::string_view key);

  Connection connection_;
  bool stale_ = true;  ///< The next three must be found again from the file.
  Offset last_ = 0;
  Offset indexed_ = 0;                             ///< `heads` is up to date with the log up to here.
  std::unordered_map<std::string, Offset> heads_;  ///< The later ones, by `name_of`.
  bool must_write_heads_ = false;
  std::string name_;
  std::vector<NewRecord> new_records_;
};

}  // namespace weft::entities::sqlite
