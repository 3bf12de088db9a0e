// The two ways to feed a `Multicast`: by hand, and from one run of a flow.
#include <stdexcept>

#include <weft/ext/at_exit.hpp>
#include <weft/task.hpp>

#include "multicast.hpp"

namespace weft::flow::detail {

MulticastWriter::MulticastWriter(std::size_t replay) : multicast_(std::make_shared<Multicast>(replay)) {}
MulticastWriter::~MulticastWriter() { multicast_->close(std::make_exception_ptr(Aborted())); }

HotSource MulticastWriter::source() const {
  return HotSource([multicast = multicast_](const HotSubscriber& subscriber) {
    return Multicast::Queue(*multicast, subscriber).drain();
  });
}

bool MulticastWriter::publish(const SharedItem& item) const {
  checkpoint();
  return multicast_->publish(item);
}
bool MulticastWriter::try_publish(const SharedItem& item) const { return multicast_->try_publish(item); }
void MulticastWriter::complete() const noexcept { multicast_->close(nullptr); }

void MulticastWriter::fail(std::exception_ptr error) const {
  if (!error) throw std::invalid_argument("fail was given a null exception_ptr");
  multicast_->close(std::move(error));
}

std::size_t MulticastWriter::subscribers() const noexcept { return multicast_->subscribers(); }
void MulticastWriter::wait_for_subscribers(std::size_t count) const {
  multicast_->wait_for_subscribers(count);
}

namespace {

/// The runs of a shared flow. The last subscriber to leave a run cancels and joins the run's task, so the
/// source never outlives its readers.
class SharedSource {
 public:
  SharedSource(const AnyBody<SharedItem>& source, const ShareOptions& options)
      : source_(source), options_(options) {}

  bool subscribe(const HotSubscriber& subscriber) {
    const std::size_t loop = ext::index_of(ext::require_loop("a shared flow"));
    const std::shared_ptr<Run> run = enter();
    const ext::AtExit leaving([&] { leave(*run); });
    Multicast::Queue queue(run->multicast, subscriber);
    start_if_due(*run, loop);
    return queue.drain(&run->producers);
  }

 private:
  /// All members but the first two are guarded by `lock_`.
  struct Run {
    explicit Run(std::size_t replay) : multicast(replay) {}

    Multicast multicast;
    ProducerGroup producers;
    std::size_t subscribers = 0;
    bool started = false;
    Task<> task;
  };

  /// Whether a run has completed, and is kept for its replay.
  bool is_kept(Run& run) const noexcept {
    return options_.replay != 0 && run.multicast.outcome() == std::exception_ptr();
  }

  std::shared_ptr<Run> enter() {
    std::shared_ptr<Run> ended;
    const ext::SpinGuard guard(lock_);
    if (!current_ || (current_->multicast.outcome() && !is_kept(*current_))) {
      ended = std::exchange(current_, std::make_shared<Run>(options_.replay));
    }
    ++current_->subscribers;
    return current_;
  }

  void start_if_due(Run& run, std::size_t loop) {
    const ext::SpinGuard guard(lock_);
    if (run.started || run.multicast.subscribers() < options_.subscribers) return;
    // A task that is cancelled before it starts never calls its function, so the function's destructor ends
    // the stream.
    const auto abort = [](Multicast* unclosed) { unclosed->close(std::make_exception_ptr(Aborted())); };
    run.task = spawn_on(
        loop, {.await_stack = true},
        [this, &run, multicast = std::unique_ptr<Multicast, decltype(abort)>(&run.multicast, abort)] {
          const ProducerGroup::Member member(run.producers);
          multicast->close(
              outcome_of([&] { source_([&](SharedItem&& item) { return multicast->publish(item); }); }));
        });
    run.started = true;
  }

  void leave(Run& run) noexcept {
    Task<> unwanted;
    const ext::SpinGuard guard(lock_);
    if (--run.subscribers != 0) return;
    unwanted = std::move(run.task);
    if (current_.get() == &run && !is_kept(run)) current_.reset();
  }

  const AnyBody<SharedItem> source_;
  const ShareOptions options_;
  ext::SpinLock lock_;
  std::shared_ptr<Run> current_;  ///< Under `lock_`. What the next subscriber joins, unless it has ended.
};

}  // namespace

HotSource share(const AnyBody<SharedItem>& source, const ShareOptions& options) {
  checked_count(options.subscribers, "share's subscribers");
  return HotSource([shared = std::make_shared<SharedSource>(source, options)](
                       const HotSubscriber& subscriber) { return shared->subscribe(subscriber); });
}

}  // namespace weft::flow::detail
