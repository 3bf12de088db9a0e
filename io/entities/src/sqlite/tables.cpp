#include "sqlite/tables.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <ranges>

#include <weft/errors.hpp>

#include "lines.hpp"
#include "log_end.hpp"

namespace weft::entities::sqlite {

namespace {

constexpr std::uint64_t application_id = 0x77656674;  // "weft"
constexpr std::uint64_t format_version = 1;

constexpr const char* schema = R"(
  BEGIN;
  CREATE TABLE log(offset INTEGER PRIMARY KEY, kind TEXT, key TEXT, previous INTEGER, lines TEXT, crc INTEGER);
  CREATE TABLE heads(kind TEXT, key TEXT, offset INTEGER, erased INTEGER, PRIMARY KEY(kind, key)) WITHOUT ROWID;
  CREATE TABLE snapshots(kind TEXT, key TEXT, offset INTEGER, lines TEXT, crc INTEGER, PRIMARY KEY(kind, key));
  CREATE TABLE outbox(kind TEXT, offset INTEGER, key TEXT, lines TEXT, crc INTEGER, PRIMARY KEY(kind, offset)) WITHOUT ROWID;
  CREATE TABLE wakes(kind TEXT, at INTEGER, id INTEGER, key TEXT, PRIMARY KEY(kind, at, id)) WITHOUT ROWID;
  CREATE TABLE indexed(offset INTEGER);
  INSERT INTO indexed VALUES(0);
  PRAGMA application_id = 0x77656674;
  PRAGMA user_version = 1;
  COMMIT;
)";

// `heads` is brought up to date when either is passed. They bound that pause, and the time to open after a
// crash.
constexpr std::size_t most_heads_in_memory = 32'768;
constexpr Offset most_unindexed_records = 100'000;

/// Starting a statement costs about as much as inserting a row, so one statement inserts this many.
constexpr std::size_t rows_at_once = 32;

/// With OR FAIL, SQLite keeps no journal by which to undo the statement alone.
std::string insert_of(std::size_t rows) {
  std::string sql = "INSERT OR FAIL INTO log VALUES(?, ?, ?, ?, ?, ?)";
  while (--rows != 0) sql += ", (?, ?, ?, ?, ?, ?)";
  return sql;
}

/// `number` is the offset that the row leads to, so that damage there is found too.
std::uint32_t checksum(std::string_view lines, Offset number) noexcept {
  return libdeflate_crc32(0, lines.data(), lines.size()) ^ static_cast<std::uint32_t>(number);
}

std::string damaged_record(Offset offset) {
  return "record " + std::to_string(offset) + " is missing or damaged";
}

[[noreturn]] void throw_damaged(std::string_view kind, std::string_view key, Offset offset) {
  throw CorruptHistory("the history of " + detail::title_of(kind, key) +
                       " cannot be read: " + damaged_record(offset) + "; to pass over it, read after " +
                       std::to_string(((offset + 1) << detail::line_bits) - 1));
}

constexpr const char* select_record =
    "SELECT previous, lines, crc FROM log WHERE offset = ? AND kind = ? AND key = ?";

/// For a row that begins as those of `select_record` do.
bool is_intact(const Rows& record) noexcept {
  return checksum(record.text(1), record.number(0)) == record.number(2);
}

}  // namespace

Tables::Tables(const std::string& path) : connection_(path) {
  // In this mode the first write takes a lock that lasts as long as the connection or its process.
  connection_.execute("PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL; BEGIN EXCLUSIVE; COMMIT");
  const bool fresh = connection_.number("SELECT count(*) FROM sqlite_schema") == 0;
  if (!fresh && connection_.number("PRAGMA application_id") != application_id)
    connection_.fail("it is a database of another program");
  if (const std::uint64_t version = connection_.number("PRAGMA user_version");
      !fresh && version > format_version)
    connection_.fail("it has format version " + std::to_string(version) + ", from a later release of weft");
  connection_.execute(
      "PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 16777216; PRAGMA cache_size = -16384");
  if (fresh) connection_.execute(schema);
  recover();
}

void Tables::recover() {
  heads_.clear();
  last_ = indexed_ = connection_.number("SELECT offset FROM indexed");
  for (Rows rows =
           connection_.query("SELECT offset, kind, key FROM log WHERE offset > ? ORDER BY offset", indexed_);
       rows.next();)
    heads_[name_of(rows.text(1), rows.text(2))] = last_ = rows.number(0);
  stale_ = false;
}

void Tables::read(ext::FunctionRef<void()> work) {
  if (connection_.in_transaction()) connection_.run("ROLLBACK");
  if (stale_) recover();
  connection_.run("BEGIN");
  work();
  if (connection_.in_transaction()) connection_.run("COMMIT");
}

void Tables::write(ext::FunctionRef<void()> work) {
  read([&] {
    stale_ = true;
    new_records_.clear();
    work();
    if (std::exchange(must_write_heads_, false) || heads_.size() > most_heads_in_memory ||
        last_ - indexed_ > most_unindexed_records)
      write_heads();
    connection_.run("COMMIT");
    stale_ = false;
  });
}

const std::string& Tables::name_of(std::string_view kind, std::string_view key) {
  return name_.assign(kind).append(1, ' ').append(key);
}

Tables::Head Tables::head_of(std::string_view kind, std::string_view key) {
  if (const auto found = heads_.find(name_of(kind, key)); found != heads_.end()) return {found->second};
  Rows row = connection_.query("SELECT offset, erased FROM heads WHERE kind = ? AND key = ?", kind, key);
  return row.next() ? Head{row.number(0), row.number(1) != 0} : Head{};
}

void Tables::write_heads() {
  std::vector<std::pair<std::string_view, Offset>> sorted(heads_.begin(), heads_.end());
  std::ranges::sort(sorted);
  for (auto [key, offset] : sorted) {
    const std::string_view kind = detail::take_until(key, ' ');
    connection_.run("REPLACE INTO heads VALUES(?, ?, ?, 0)", kind, key, offset);
  }
  heads_.clear();
  if (indexed_ != last_) connection_.run("UPDATE indexed SET offset = ?", indexed_ = last_);
}

store::History Tables::load(std::string_view kind, std::string_view key) {
  store::History history;
  history.last = head_of(kind, key).offset;
  if (history.last == 0) return history;
  Offset base = 0;
  if (Rows snapshot =
          connection_.query("SELECT offset, lines, crc FROM snapshots WHERE kind = ? AND key = ?", kind, key);
      snapshot.next()) {
    base = snapshot.number(0);
    history.lines = snapshot.text(1);
    history.snapshot_bytes = history.lines.size();
    if (checksum(history.lines, base) != snapshot.number(2)) history.damage = "its snapshot is damaged";
  }
  std::vector<std::string> newest_first;
  for (Offset offset = history.last; offset > base && history.damage.empty();) {
    Rows record = connection_.query(select_record, offset, kind, key);
    if (!record.next() || record.number(0) >= offset || !is_intact(record)) {
      history.damage = damaged_record(offset);
    } else {
      newest_first.emplace_back(record.text(1));
      offset = record.number(0);
    }
  }
  for (const std::string& lines : std::views::reverse(newest_first)) history.lines += lines;
  return history;
}

Offset Tables::append(std::string_view kind, const store::Append& append) {
  const std::string& key = append.key;
  const auto known = heads_.find(name_of(kind, key));
  const Head head = known != heads_.end() ? Head{known->second} : head_of(kind, key);
  if (head.offset != append.previous) return 0;
  const Offset offset = ++last_;
  if (append.has_outgoing)
    connection_.run("INSERT INTO outbox VALUES(?, ?, ?, ?, ?)", kind, offset, key, append.lines,
                    checksum(append.lines, offset));
  if (append.snapshot)
    connection_.run("REPLACE INTO snapshots VALUES(?, ?, ?, ?, ?)", kind, key, offset, *append.snapshot,
                    checksum(*append.snapshot, offset));
  Offset previous = head.erased ? 0 : head.offset;
  if (append.erases || append.discards_history) discard(kind, key, std::exchange(previous, 0));
  if (append.erases) {
    erase(kind, append, offset);
    return offset;
  }
  (known != heads_.end() ? known->second : heads_[name_of(kind, key)]) = offset;
  new_records_.push_back({offset, previous, kind, &append});
  if (new_records_.size() == rows_at_once) end_appends();
  return offset;
}

void Tables::end_appends() {
  static const std::string& many = *new std::string(insert_of(rows_at_once));
  static const std::string& one = *new std::string(insert_of(1));
  if (new_records_.size() == rows_at_once) {
    insert(many.c_str(), new_records_);
  } else {
    for (const NewRecord& record : new_records_) insert(one.c_str(), {&record, 1});
  }
  new_records_.clear();
}

void Tables::insert(const char* sql, std::span<const NewRecord> records) {
  Rows statement = connection_.query(sql);
  Offset before = 0;
  for (const auto& [offset, previous, kind, append] : records) {
    // SQLite numbers a row after the last one by itself, and then needs no search for its place.
    before != 0 && offset == before + 1 ? statement.add(nullptr) : statement.add(offset);
    statement.add(kind, append->key, previous, append->lines, checksum(append->lines, previous));
    before = offset;
  }
  statement.next();
}

/// Deletes the record at `last`, and those before it.
void Tables::discard(std::string_view kind, std::string_view key, Offset last) {
  while (last != 0) {
    Offset previous = 0;
    if (Rows record = connection_.query(select_record, last, kind, key); record.next() && is_intact(record)) {
      previous = record.number(0);
    } else {
      return connection_.run("DELETE FROM log WHERE kind = ? AND key = ?", kind,
                             key);  // This reads all of the log.
    }
    connection_.run("DELETE FROM log WHERE offset = ?", last);
    last = previous;
  }
}

void Tables::erase(std::string_view kind, const store::Append& append, Offset offset) {
  const std::string& key = append.key;
  heads_.erase(name_of(kind, key));
  if (append.snapshot->empty()) {
    connection_.run("DELETE FROM heads WHERE kind = ? AND key = ?", kind, key);
    connection_.run("DELETE FROM snapshots WHERE kind = ? AND key = ?", kind, key);
  } else {
    connection_.run("REPLACE INTO heads VALUES(?, ?, ?, 1)", kind, key, offset);
  }
  must_write_heads_ = true;  // Or the last offset might be used again after a restart.
}

std::vector<std::string> Tables::keys(std::string_view kind, std::string_view after) {
  write_heads();
  std::vector<std::string> keys;
  for (Rows rows = connection_.query(
           "SELECT key FROM heads WHERE kind = ? AND key > ? AND NOT erased ORDER BY key LIMIT 1024", kind,
           after);
       rows.next();)
    keys.emplace_back(rows.text(0));
  return keys;
}

bool Tables::scan(std::string_view kind, Offset& after, std::vector<store::Record>& page) {
  Rows rows = connection_.query(
      "SELECT previous, lines, crc, offset, kind, key FROM log WHERE offset > ? ORDER BY offset", after);
  for (std::size_t seen = 0, bytes = 0; !detail::is_full(seen, bytes); ++seen) {
    if (!rows.next()) return false;
    if (rows.text(4) == kind) {
      if (!is_intact(rows)) {
        if (page.empty()) throw_damaged(kind, rows.text(5), rows.number(3));
        break;
      }
      page.push_back({rows.number(3), std::string(rows.text(5)), std::string(rows.text(1))});
      bytes += page.back().lines.size();
    }
    after = rows.number(3);
  }
  return true;
}

std::vector<store::Record> Tables::outgoing(std::string_view kind, Offset& after) {
  std::vector<store::Record> page;
  Rows rows = connection_.query(
      "SELECT offset, key, lines, crc FROM outbox WHERE kind = ? AND offset > ? ORDER BY offset", kind,
      after);
  for (std::size_t bytes = 0; !detail::is_full(page.size(), bytes) && rows.next();) {
    after = rows.number(0);
    if (checksum(rows.text(2), after) == rows.number(3)) {
      page.push_back({after, std::string(rows.text(1)), std::string(rows.text(2))});
      bytes += page.back().lines.size();
    } else {
      report_error(detail::title_of(kind, rows.text(1)),
                   std::make_exception_ptr(CorruptHistory("its messages in record " + std::to_string(after) +
                                                          " are damaged, and cannot be delivered")));
    }
  }
  return page;
}

void Tables::trace(std::string_view kind, std::string_view key, Offset after, Offset& next,
                   std::vector<Offset>& newest_first) {
  if (next == 0) next = head_of(kind, key).offset;
  for (std::size_t count = 0; next > after && !detail::is_full(count, 0); ++count) {
    newest_first.push_back(next);
    const Offset previous = connection_.number(select_record, next, kind, key);
    next = previous < next ? previous : 0;
  }
}

std::vector<store::Record> Tables::fetch(std::string_view kind, std::string_view key,
                                         std::vector<Offset>& newest_first) {
  std::vector<store::Record> page;
  for (std::size_t bytes = 0; !newest_first.empty() && !detail::is_full(page.size(), bytes);
       newest_first.pop_back()) {
    Rows record = connection_.query(select_record, newest_first.back(), kind, key);
    if (!record.next()) continue;  // It has been erased.
    if (!is_intact(record)) {
      if (page.empty()) throw_damaged(kind, key, newest_first.back());
      break;
    }
    page.push_back({newest_first.back(), std::string(key), std::string(record.text(1))});
    bytes += page.back().lines.size();
  }
  return page;
}

}  // namespace weft::entities::sqlite
