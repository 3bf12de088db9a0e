// One active entity's writes.
//
// Each append names the offset of the one before, so only one can be under way. The entity does not wait for
// it: the transactions that end meanwhile are joined into the next. If an append fails, so do all later ones.
// The journal keeps the messages of plain sends until their transactions are stored.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <weft/entities/detail/entity.hpp>
#include <weft/entities/store.hpp>
#include <weft/ext/spin_lock.hpp>
#include <weft/future.hpp>

namespace weft::entities::detail {

/// What one transaction adds to the log. See `store::Append`.
struct Change {
  std::string lines;
  std::optional<std::string> snapshot{};
  bool discards_history = false;
  bool erases = false;
  bool has_outgoing = false;
};

/// Any thread; nothing here waits.
class Journal final : public ext::Counted {
 public:
  /// The caller must wait for its last write, or keep the kind alive.
  Journal(Kind& kind, std::string key, const store::History& history) noexcept;
  ~Journal() override;

  /// The future is done when the change and all before it are stored. An erasure must be the only change
  /// under way.
  Future<> write(Change&& change);

  /// Keeps a message until all the writes so far are stored.
  void keep(SendCopy send);
  std::size_t kept_bytes() const noexcept { return kept_bytes_.load(std::memory_order_relaxed); }

  struct Sends {
    std::vector<SendCopy>
        appended;  ///< Their transactions are in the append that is under way or has failed.
    std::vector<SendCopy> waiting;
  };
  /// When no append is under way: the messages whose writes have failed.
  Sends take_failed_sends() noexcept;

  /// The offset of the last record that is known to be stored.
  store::Offset last() noexcept;
  /// No stored record past this one has outgoing lines. Zero if none has.
  store::Offset last_outgoing() const noexcept { return last_outgoing_.load(std::memory_order_relaxed); }

  /// The size of the lines that are waiting for the append that is under way.
  std::size_t waiting_bytes() const noexcept { return waiting_bytes_.load(std::memory_order_relaxed); }
  /// It is set before the future of a failed write is done.
  bool failed() const noexcept { return failed_.load(std::memory_order_relaxed); }

 private:
  class Write;

  void finished(const Write& write, store::Offset offset, const std::exception_ptr& error) noexcept;

  Kind& kind_;
  const std::string key_;
  ext::SpinLock lock_;  ///< Guards the rest.
  store::Offset last_;
  bool appending_ = false;
  ext::Ref<Write> waiting_;
  bool last_write_is_appended_ = false;
  Sends kept_;
  std::exception_ptr error_;
  std::atomic<store::Offset> last_outgoing_;
  std::atomic<std::size_t> kept_bytes_{0};
  std::atomic<std::size_t> waiting_bytes_{0};
  std::atomic<bool> failed_{false};
};

}  // namespace weft::entities::detail
