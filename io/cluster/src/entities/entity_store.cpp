#include <weft/cluster/entity_store.hpp>

#include "log.hpp"

namespace weft::cluster {
namespace detail {
namespace {

class JetStreamStore final : public storage::Store {
 public:
  JetStreamStore(const TransportPtr& transport, const EntityStoreOptions& options)
      : context_(std::make_shared<StoreContext>(transport, options)) {}

  std::shared_ptr<storage::Log> open(std::string_view kind, storage::Server& server) override {
    std::shared_ptr<JetStreamLog> log;
    try {
      log = std::make_shared<JetStreamLog>(context_, kind, server);
    } catch (const std::exception& error) {
      throw entities::StoreError(error.what());
    }
    const std::lock_guard lock(mutex_);
    return logs_.emplace_back(std::move(log));
  }

  /// One message holds a record's lines and its snapshot.
  std::size_t max_record_bytes() const noexcept override {
    return std::min(Store::max_record_bytes(),
                    (std::max(context_->transport->max_payload(), 2 * head_room) - head_room) / 2);
  }

  // Nothing calls `open` any more, so these need no lock.

  void leave() noexcept override {
    for (const auto& log : logs_) log->placement()->leave();
  }

  void close() noexcept override {
    context_->closed = true;
    for (const auto& log : std::exchange(logs_, {})) log->close();
  }

 private:
  const std::shared_ptr<StoreContext> context_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<JetStreamLog>> logs_;
};

}  // namespace
}  // namespace detail

std::unique_ptr<entities::store::Store> entity_store(const Node& node, const EntityStoreOptions& options) {
  return std::make_unique<detail::JetStreamStore>(node.transport_, options);
}

}  // namespace weft::cluster
