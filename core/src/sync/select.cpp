#include <weft/detail/select_case.hpp>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>

#include "support/host.hpp"

namespace weft::detail {

/// One call of `select`. It first tries its channels with one lock at a time. If none is ready, it holds all
/// the locks while it tries again and joins the queues, so nothing can become ready in between. It takes them
/// in order of address, so two cannot deadlock.
class Selection {
  using Kind = Choice::Kind;
  using Side = ChannelCore::Side;

 public:
  Selection(std::span<Choice*> choices, std::span<ChannelCore*> scratch) : channels_(scratch) {
    const auto idle = std::partition(choices.begin(), choices.end(), [](const Choice* choice) {
      return choice->kind == Kind::send || choice->kind == Kind::receive;
    });
    operations_ = {choices.begin(), idle};
    others_ = {idle, choices.end()};
  }
  Selection(const Selection&) = delete;
  Selection& operator=(const Selection&) = delete;
  ~Selection() {
    if (!kept_) return;
    for (ChannelCore* channel : channels_) channel->release();
  }

  Choice& run() {
    Choice* fallback = find(Kind::otherwise);
    if (fallback == nullptr) {
      if (operations_.empty() && find(Kind::timeout) == nullptr && find(Kind::deadline) == nullptr) {
        throw_misuse("select has no case that could ever be ready");
      }
      if (checkpoint_due()) [[unlikely]] {
        list_channels();
        keep_channels();
        checkpoint_slow();
      }
    }
    if (Choice* ready = try_one_by_one()) return *ready;
    if (!kept_) list_channels();
    QueuedWait wait({"a case of a select"});
    {
      Handover handover;
      const Locks locks(channels_);
      for (Choice* choice : operations_) {
        if (attempt(*choice, handover)) return *choice;
      }
      if (fallback != nullptr) return *fallback;
      for (Choice* choice : operations_) queue_of(*choice).join(*choice, wait);
      keep_channels();
    }
    return park(wait);
  }

 private:
  class Locks {
   public:
    explicit Locks(std::span<ChannelCore*> channels) noexcept : channels_(channels) {
      for (ChannelCore* channel : channels_) channel->lock_.lock();
    }
    Locks(const Locks&) = delete;
    Locks& operator=(const Locks&) = delete;
    ~Locks() {
      for (ChannelCore* channel : channels_) channel->lock_.unlock();
    }

   private:
    std::span<ChannelCore*> channels_;
  };

  static WaitQueue& queue_of(const Choice& choice) noexcept {
    return choice.kind == Kind::send ? choice.channel->senders_ : choice.channel->receivers_;
  }

  Choice* find(Kind kind) const noexcept {
    for (Choice* choice : others_) {
      if (choice->kind == kind) return choice;
    }
    return nullptr;
  }

  /// Under the channel's lock.
  static bool attempt(Choice& choice, Handover& handover) {
    choice.outcome = choice.kind == Kind::send ? choice.channel->put(choice.item, handover)
                                               : choice.channel->take(choice.item, handover);
    return choice.outcome != Outcome::none;
  }

  /// In an order that is shuffled as it goes. A random start alone would favour a case that follows idle
  /// ones.
  Choice* try_one_by_one() {
    for (auto left = operations_; !left.empty(); left = left.subspan(1)) {
      if (left.size() > 1) std::swap(left[0], left[draw(left.size())]);
      Choice& choice = *left[0];
      Handover handover;
      const Guard guard = choice.channel->enter(choice.kind == Kind::send ? Side::sender : Side::receiver);
      if (attempt(choice, handover)) return &choice;
    }
    return nullptr;
  }

  void list_channels() noexcept {
    channels_ = channels_.first(operations_.size());
    std::ranges::transform(operations_, channels_.begin(), &Choice::channel);
    std::sort(channels_.begin(), channels_.end(), std::less<>());
    channels_ = {channels_.begin(), std::unique(channels_.begin(), channels_.end())};
  }

  /// Before it is suspended, because the handles may go meanwhile.
  void keep_channels() noexcept {
    if (std::exchange(kept_, true)) return;
    for (ChannelCore* channel : channels_) channel->retain();
  }

  /// Returns the choice that was served, if any.
  Choice* leave_all() noexcept {
    Choice* served = nullptr;
    for (Choice* choice : operations_) {
      if (choice->outcome != Outcome::none) {
        served = choice;
      } else {
        const Guard guard(choice->channel->lock_);
        queue_of(*choice).leave(*choice);
      }
    }
    return served;
  }

  Choice* earliest_limit() const noexcept {
    Choice* earliest = nullptr;
    for (Choice* choice : others_) {
      if (choice->kind == Kind::off) continue;
      if (choice->kind == Kind::timeout) choice->deadline = choice->delay.from_now();
      if (earliest == nullptr || choice->deadline < earliest->deadline) earliest = choice;
    }
    return earliest;
  }

  Choice& park(QueuedWait& wait) {
    Choice* limit = earliest_limit();
    const bool served = wait.park(limit != nullptr ? limit->deadline : never, [this] { leave_all(); });
    return served ? *leave_all() : *limit;
  }

  std::span<Choice*> operations_;     ///< The sends and receives.
  std::span<Choice*> others_;         ///< Time limits, `otherwise`, and what is off.
  std::span<ChannelCore*> channels_;  ///< After `list_channels`: each once, in order of address.
  bool kept_ = false;                 ///< It has a reference to each of `channels_`.
};

Choice& choose(std::span<Choice*> choices, std::span<ChannelCore*> scratch) {
  return Selection(choices, scratch).run();
}

}  // namespace weft::detail
