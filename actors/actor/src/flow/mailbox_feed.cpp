#include <weft/flow/detail/mailbox_feed.hpp>

#include <chrono>
#include <mutex>
#include <stdexcept>
#include <unordered_map>
#include <vector>

#include <weft/cancel.hpp>
#include <weft/ext/service.hpp>
#include <weft/task.hpp>

namespace weft::flow::detail {

namespace {

/// The orphans that may still hold items, by their actors' ids. Any loop.
class Orphans final : public ext::Service {
 public:
  using Feeds = std::vector<ext::Ref<MailboxFeed>>;

  static Orphans& current() { return ext::service<Orphans>(*ext::current_loop()); }

  void add(std::uintptr_t actor, MailboxFeed& feed) {
    const std::lock_guard lock(mutex_);
    by_actor_[actor].push_back(ext::Ref<MailboxFeed>::share(&feed));
  }

  void remove(std::uintptr_t actor, MailboxFeed& feed) {
    const std::lock_guard lock(mutex_);
    Feeds& feeds = by_actor_[actor];
    std::erase(feeds, ext::Ref<MailboxFeed>::share(&feed));
    if (feeds.empty()) by_actor_.erase(actor);
  }

  Feeds of(std::uintptr_t actor) {
    const std::lock_guard lock(mutex_);
    const auto found = by_actor_.find(actor);
    return found != by_actor_.end() ? found->second : Feeds();
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::uintptr_t, Feeds> by_actor_;
};

}  // namespace

MailboxFeed::MailboxFeed(const AnyActor& actor, std::shared_ptr<PublisherReaderCore> reader)
    : actor_id_(actor.id()),
      loop_(ext::index_of(ext::require_loop("flow::subscriber"))),
      reader_(std::move(reader)) {}

void MailboxFeed::start(const AnyActor& actor, std::shared_ptr<PublisherReaderCore> reader, const Read& read,
                        const SendEnd& send_end) {
  if (!actor) throw std::invalid_argument("flow::subscriber was given an empty reference");
  const auto feed = ext::Ref<MailboxFeed>::adopt(new MailboxFeed(actor, std::move(reader)));
  // The stream is the receiver's, and must outlive an actor or request that only sets it up.
  feed->task_ =
      spawn_on(feed->loop_, {.await_stack = true}, [=] { feed->run(actor, read, send_end); }).detach();
  if (const ext::RunContext* caller = ext::RunContext::current();
      caller != nullptr && caller->owner() == &actor.cell())
    feed->tie_to_object();
}

void MailboxFeed::tie_to_object() {
  const auto untie = [](MailboxFeed* feed) { ext::Ref<MailboxFeed>::adopt(feed)->orphan(); };
  retain();
  tie_ = set_timeout(std::chrono::hours::max(),
                     [held = std::unique_ptr<MailboxFeed, decltype(untie)>(this, untie)] {});
  tie_.unref();
}

void MailboxFeed::run(const AnyActor& actor, const Read& read, const SendEnd& send_end) {
  CancelScope feeding;
  const Task<> watcher = spawn({.await_stack = true}, [&] {
    actor.join();
    feeding.cancel();
  });
  std::exception_ptr error = outcome_of([&] {
    await_orphans();
    if (orphaned_) return;
    reading_ = true;
    read(*this);
  });
  if (std::exchange(reading_, false) && orphaned_) Orphans::current().remove(actor_id_, *this);
  reader_->close_reader();
  if (!orphaned_ && actor.alive()) send_end(std::move(error), actor_detail::DeliveryCheckRef::share(this));
}

void MailboxFeed::await_orphans() {
  for (const ext::Ref<MailboxFeed>& earlier : Orphans::current().of(actor_id_)) {
    spawn_on(earlier->loop_, {.await_stack = true}, [earlier] { earlier->supersede(); }).detach();
    earlier->task_.wait();
  }
}

// The publisher may signal some more items, so the task reads on until that lets go of the subscriber.
void MailboxFeed::orphan() noexcept {
  orphaned_ = true;
  reader_->cancel();
  if (reading_) return Orphans::current().add(actor_id_, *this);
  task_.cancel();
}

// A publisher that was the old object's has ended by now, and one that keeps its subscriber must hold up
// nobody.
void MailboxFeed::supersede() noexcept {
  superseded_ = true;
  if (!sending_ && !reader_->has_item()) task_.cancel();
}

// On the actor's loop, which is another only if the tie has gone with an earlier object, or there never was
// one.
bool MailboxFeed::still_wanted() noexcept {
  if (orphaned_) return false;
  tie_.cancel();
  return true;
}

}  // namespace weft::flow::detail
