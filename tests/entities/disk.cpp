#include "entities/entities.hpp"

namespace weft::test {

namespace {

using namespace entities::store;  // NOLINT(google-build-using-namespace)

struct Copy final : Append {
  void finish(Offset its_offset, const std::exception_ptr& its_error) noexcept override {
    offset = its_offset;
    error = its_error;
  }
  Offset offset = 0;
  std::exception_ptr error;
};

class DiskLog final : public Log {
 public:
  DiskLog(Disk& disk, std::shared_ptr<Log> log) : disk_(disk), log_(std::move(log)) {}

  History load(std::string_view key) override {
    History history = log_->load(key);
    disk_.on_load(key, history);
    return history;
  }

  void append(ext::Ref<Append> append) noexcept override {
    spawn_on(0, [this, append = std::move(append)] {
      const auto copy = ext::Ref<Copy>::adopt(new Copy);
      const auto fields = [](Append& a) {
        return std::tie(a.key, a.previous, a.lines, a.snapshot, a.discards_history, a.erases, a.has_outgoing);
      };
      fields(*copy) = fields(*append);
      try {
        disk_.before_append(*append);
        log_->append(ext::Ref<Append>::share(copy.get()));
        disk_.after_append();
      } catch (...) {
        copy->error = std::current_exception();
      }
      append->finish(copy->offset, copy->error);
    }).detach();
  }

  void each_key(ext::FunctionRef<void(std::string)> visit) override { log_->each_key(visit); }
  std::unique_ptr<Reader> read(std::string_view key, Offset after) override { return log_->read(key, after); }
  std::unique_ptr<Reader> read_outgoing(Offset after) override { return log_->read_outgoing(after); }
  void set_relayed(Offset offset) override { log_->set_relayed(offset); }
  void add_wakes(std::span<const Wake> wakes) override { log_->add_wakes(wakes); }
  void remove_wakes(std::span<const Wake> wakes) override { log_->remove_wakes(wakes); }
  std::vector<Wake> first_wakes(std::size_t limit) override { return log_->first_wakes(limit); }

 private:
  Disk& disk_;
  const std::shared_ptr<Log> log_;
};

class DiskStore final : public Store {
 public:
  explicit DiskStore(Disk& disk) : disk_(disk), store_(disk.memory.open()) {}

  std::shared_ptr<Log> open(std::string_view kind, Server& server) override {
    return std::make_shared<DiskLog>(disk_, store_->open(kind, server));
  }
  Time time() const noexcept override { return store_->time(); }
  void close() noexcept override { store_->close(); }

 private:
  Disk& disk_;
  const std::unique_ptr<Store> store_;
};

}  // namespace

Host Disk::open() { return Host(std::make_unique<DiskStore>(*this)); }

}  // namespace weft::test
