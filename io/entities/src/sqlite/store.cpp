// The embedded store.
#include <weft/entities/host.hpp>
#include <weft/ext/real_io.hpp>
#include <weft/offload.hpp>

#include "sqlite/worker.hpp"

namespace weft::entities::sqlite {

namespace {

using store::Record;
using store::Wake;

class SqliteLog final : public store::Log {
 public:
  SqliteLog(std::shared_ptr<Worker> worker, std::shared_ptr<KindLog> kind) noexcept
      : worker_(std::move(worker)), kind_(std::move(kind)) {}

  store::History load(std::string_view key) override {
    store::History history;
    worker_->read([&](Tables& tables) { history = tables.load(kind_->name, key); });
    return history;
  }

  void append(ext::Ref<store::Append> append) noexcept override { worker_->append(kind_, std::move(append)); }

  void each_key(ext::FunctionRef<void(std::string)> visit) override {
    std::vector<std::string> keys;
    for (std::string after;; after = keys.back()) {
      worker_->write([&](Tables& tables) { keys = tables.keys(kind_->name, after); });
      if (keys.empty()) return;
      for (const std::string& key : keys) visit(key);
    }
  }

  std::unique_ptr<store::Reader> read(std::string_view key, Offset after) override {
    if (!key.empty()) return read_key(std::string(key), after);
    return detail::make_reader([worker = worker_, kind = kind_, after](TimePoint deadline) mutable {
      return kind->end.next(deadline, [&] {
        std::vector<Record> page;
        for (bool more = true; more && page.empty();)
          worker->read([&](Tables& tables) { more = tables.scan(kind->name, after, page); });
        return page;
      });
    });
  }

  std::unique_ptr<store::Reader> read_outgoing(Offset after) override {
    return detail::make_reader([worker = worker_, kind = kind_, after](TimePoint deadline) mutable {
      return kind->outgoing_end.next(deadline, [&] {
        std::vector<Record> page;
        worker->read([&](Tables& tables) { page = tables.outgoing(kind->name, after); });
        return page;
      });
    });
  }

  void set_relayed(Offset offset) override {
    worker_->write([&](Tables& tables) {
      tables.connection().run("DELETE FROM outbox WHERE kind = ? AND offset <= ?", kind_->name, offset);
    });
  }

  void set_relayed_out_of_order(std::span<const Offset> offsets) override {
    worker_->write([&](Tables& tables) {
      for (const Offset offset : offsets)
        tables.connection().run("DELETE FROM outbox WHERE kind = ? AND offset = ?", kind_->name, offset);
    });
  }

  void add_wakes(std::span<const Wake> wakes) override {
    for_each("REPLACE INTO wakes VALUES(?, ?, ?, ?)", wakes);
  }
  void remove_wakes(std::span<const Wake> wakes) override {
    for_each("DELETE FROM wakes WHERE kind = ? AND at = ? AND id = ? AND key = ?", wakes);
  }

  std::vector<Wake> first_wakes(std::size_t limit) override {
    std::vector<Wake> wakes;
    worker_->read([&](Tables& tables) {
      for (Rows rows = tables.connection().query(
               "SELECT at, id, key FROM wakes WHERE kind = ? ORDER BY at, id LIMIT ?", kind_->name, limit);
           rows.next();)
        wakes.push_back(
            {static_cast<store::Time>(rows.number(0)), rows.number(1), std::string(rows.text(2))});
    });
    return wakes;
  }

 private:
  void for_each(const char* sql, std::span<const Wake> wakes) {
    worker_->write([&](Tables& tables) {
      for (const Wake& wake : wakes) tables.connection().run(sql, kind_->name, wake.at, wake.id, wake.key);
    });
  }

  /// A key's records lead backwards, so this first collects their offsets.
  std::unique_ptr<store::Reader> read_key(std::string key, Offset after) {
    return detail::make_reader([worker = worker_, kind = kind_, key = std::move(key), after,
                                offsets = std::vector<Offset>()](TimePoint deadline) mutable {
      return kind->end.next(deadline, [&] {
        if (offsets.empty()) {
          std::vector<Offset> found;
          Offset next = 0;
          do {
            worker->read([&](Tables& tables) { tables.trace(kind->name, key, after, next, found); });
          } while (next > after);
          if (!found.empty()) after = found.front();
          offsets = std::move(found);
        }
        std::vector<Record> page;
        while (page.empty() && !offsets.empty())
          worker->read([&](Tables& tables) { page = tables.fetch(kind->name, key, offsets); });
        return page;
      });
    });
  }

  const std::shared_ptr<Worker> worker_;
  const std::shared_ptr<KindLog> kind_;
};

class SqliteStore final : public store::Store {
 public:
  explicit SqliteStore(std::shared_ptr<Worker> worker) noexcept : worker_(std::move(worker)) {}

  std::shared_ptr<store::Log> open(std::string_view kind, store::Server& /*server*/) override {
    kinds_.push_back(std::make_shared<KindLog>());
    kinds_.back()->name = kind;
    return std::make_shared<SqliteLog>(worker_, kinds_.back());
  }

  void close() noexcept override {
    worker_->close();
    for (const auto& kind : kinds_) kind->end.moved();
  }

 private:
  const std::shared_ptr<Worker> worker_;
  std::vector<std::shared_ptr<KindLog>> kinds_;
};

std::unique_ptr<store::Store> open_store(const std::filesystem::path& path) {
  ext::require_real_io("opening an entity store", path.native());
  if (path.empty()) throw StoreError("the path of the store is empty");
  return blocking([&] {
    // To SQLite, a relative path such as ":memory:" could mean something else.
    std::filesystem::path file = std::filesystem::absolute(path);
    std::error_code seen_at_opening;
    std::filesystem::create_directories(file.parent_path(), seen_at_opening);
    if (std::filesystem::is_directory(file, seen_at_opening)) file /= "entities.db";
    return std::make_unique<SqliteStore>(std::make_shared<Worker>(file));
  });
}

}  // namespace

}  // namespace weft::entities::sqlite

weft::entities::Host::Host(const std::filesystem::path& path) : Host(sqlite::open_store(path)) {}
