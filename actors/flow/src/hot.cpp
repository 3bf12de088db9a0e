// The two ways to feed a hub: by hand, and from one run of a flow.
#include <stdexcept>

#include <weft/ext/at_exit.hpp>
#include <weft/task.hpp>

#include "hub.hpp"

namespace weft::flow::detail {

HubWriter::HubWriter(std::size_t replay) : hub_(std::make_shared<Hub>(replay)) {}
HubWriter::~HubWriter() { hub_->close(std::make_exception_ptr(Aborted())); }

Feed HubWriter::feed() const {
  return Feed([hub = hub_](const Listener& listener) { return Hub::Seat(*hub, listener).drain(); });
}

bool HubWriter::publish(const SharedItem& item) const { return hub_->publish(item); }
bool HubWriter::try_publish(const SharedItem& item) const { return hub_->try_publish(item); }
void HubWriter::complete() const noexcept { hub_->close(nullptr); }

void HubWriter::fail(std::exception_ptr error) const {
  if (!error) throw std::invalid_argument("fail was given a null exception_ptr");
  hub_->close(std::move(error));
}

std::size_t HubWriter::subscribers() const noexcept { return hub_->subscribers(); }
void HubWriter::wait_for_subscribers(std::size_t count) const { hub_->wait_for_subscribers(count); }

namespace {

/// The runs of a shared flow. The last listener to leave a run cancels and joins its task, so the source
/// never outlives its readers.
class Sharing {
 public:
  Sharing(const AnyBody<SharedItem>& source, const ShareOptions& options)
      : source_(source), options_(options) {}

  bool listen(const Listener& listener) {
    const std::size_t loop = ext::index_of(ext::require_loop("a shared flow"));
    const std::shared_ptr<Run> run = enter();
    const ext::AtExit leaving([&] { leave(*run); });
    Hub::Seat seat(run->hub, listener);
    start_if_due(*run, loop);
    return seat.drain();
  }

 private:
  /// All but the hub is under `lock_`.
  struct Run {
    explicit Run(std::size_t replay) : hub(replay) {}

    Hub hub;
    std::size_t listeners = 0;
    bool started = false;
    Task<> task;
  };

  /// Whether a run has completed, and is kept for its replay.
  bool is_kept(Run& run) const noexcept {
    return options_.replay != 0 && run.hub.outcome() == std::exception_ptr();
  }

  std::shared_ptr<Run> enter() {
    std::shared_ptr<Run> ended;
    const ext::SpinGuard guard(lock_);
    if (!current_ || (current_->hub.outcome() && !is_kept(*current_))) {
      ended = std::exchange(current_, std::make_shared<Run>(options_.replay));
    }
    ++current_->listeners;
    return current_;
  }

  void start_if_due(Run& run, std::size_t loop) {
    const ext::SpinGuard guard(lock_);
    if (run.started || run.hub.subscribers() < options_.subscribers) return;
    // A task that is cancelled before its start only destroys its function.
    const auto abort = [](Hub* unclosed) { unclosed->close(std::make_exception_ptr(Aborted())); };
    run.task = spawn_on(
        loop, {.await_stack = true}, [this, hub = std::unique_ptr<Hub, decltype(abort)>(&run.hub, abort)] {
          hub->close(outcome_of([&] { source_([&](SharedItem&& item) { return hub->publish(item); }); }));
        });
    run.started = true;
  }

  void leave(Run& run) noexcept {
    Task<> unwanted;
    const ext::SpinGuard guard(lock_);
    if (--run.listeners != 0) return;
    unwanted = std::move(run.task);
    if (current_.get() == &run && !is_kept(run)) current_.reset();
  }

  const AnyBody<SharedItem> source_;
  const ShareOptions options_;
  ext::SpinLock lock_;
  std::shared_ptr<Run> current_;  ///< Under `lock_`. What the next listener joins, unless it has ended.
};

}  // namespace

Feed share(const AnyBody<SharedItem>& source, const ShareOptions& options) {
  checked_count(options.subscribers, "share's subscribers");
  return Feed([sharing = std::make_shared<Sharing>(source, options)](const Listener& listener) {
    return sharing->listen(listener);
  });
}

}  // namespace weft::flow::detail
