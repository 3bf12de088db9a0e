// `group_by`. A task sorts the items into one pipe for each key, and queues each new group for the reader.
// That queue has room for every group, so a reader that is busy with earlier groups never keeps them from
// ending.
#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/flow/detail/pipe.hpp>
#include <weft/flow/options.hpp>

namespace weft::flow::detail {

/// What a group has besides its pipe. The sorting task writes; the reader may be on any thread.
class LaneCore {
 public:
  explicit LaneCore(PipeCore& pipe) noexcept : pipe_(pipe) {}

  /// For the reader. Throws `std::logic_error` the second time.
  void claim();
  /// The reader has stopped, or there will never be one.
  void leave() noexcept;

  /// For the writer: waits for room. False if the item is not wanted.
  bool admit(Delay patience);
  void close(const std::exception_ptr& error) noexcept;

  /// Waits until the reader has left or the lane is closed.
  void wait_until_over(Delay patience);

 private:
  /// Throws `Overflowed` if `wait` takes longer than `patience` and there is still no reader.
  void wait_for_reader(Delay patience, ext::FunctionRef<bool(TimePoint)> wait);

  PipeCore& pipe_;
  Bell over_;
  std::atomic<bool> claimed_{false};  ///< Set by the lane's one reader, and read by the task that feeds it.
};

/// The lanes of one run. Only the loop of that run touches it.
class Lanes {
 public:
  explicit Lanes(const GroupOptions& options) noexcept : options_(options) {}

  /// Throws `Overflowed` if there are too many.
  void add(std::shared_ptr<LaneCore> lane);

  /// Calls `sort`, and ends every lane as it ends.
  void feed(ext::FunctionRef<void()> sort, const Downstream& reader);

  /// No new group is wanted, but those that were handed out go on.
  void seal() noexcept { sealed_ = true; }
  bool sealed() const noexcept { return sealed_; }
  void wait_until_over();

 private:
  GroupOptions options_;
  std::vector<std::shared_ptr<LaneCore>> lanes_;
  bool sealed_ = false;
};

template <class T>
struct Lane {
  explicit Lane(std::size_t capacity) : pipe(capacity, PipeCore::Span::any_threads) {}

  Pipe<T> pipe;
  LaneCore core{pipe};
};

struct LeaveLane {
  void operator()(LaneCore* lane) const noexcept { lane->leave(); }
};
using LaneExit = std::unique_ptr<LaneCore, LeaveLane>;

/// The body of a group. Dropping its last copy tells the writer that no reader will come.
template <class T>
struct LaneReader {
  bool operator()(Sink<T> sink) const {
    lane->core.claim();
    const LaneExit stopped(&lane->core);
    return lane->pipe.drain(sink);
  }

  std::shared_ptr<Lane<T>> lane;
  LaneExit dropped{&lane->core};
};

template <class Group, class T, class Key>
bool group_by(const AnyBody<T>& up, ext::FunctionRef<Key(const T&)> key_of, const GroupOptions& options,
              Sink<Group> sink) {
  Lanes lanes(options);
  const auto sort = [&](Sink<Group> announce) {
    std::unordered_map<Key, Lane<T>*> by_key;
    const ext::Ref<Crew> crew = Crew::form();
    const Crew::Member sorter(*crew);
    const auto route = [&](T&& item) {
      Key key = key_of(item);
      auto found = by_key.find(key);
      if (found == by_key.end()) {
        if (lanes.sealed()) return true;
        auto lane = std::make_shared<Lane<T>>(options.capacity);
        lane->pipe.set_crew(crew);
        lanes.add({lane, &lane->core});
        found = by_key.emplace(key, lane.get()).first;
        announce(Group{std::move(key), decltype(Group::items)(AnyBody<T>(LaneReader<T>{lane}))});
      }
      if (Lane<T>& lane = *found->second; lane.core.admit(options.patience)) lane.pipe.push(std::move(item));
      return true;
    };
    lanes.feed([&] { up(route); }, sink);
  };
  ReadAhead<Group> groups(sort, options.max_groups);
  if (groups.drain(sink)) return true;
  lanes.seal();
  while (groups.has_item() && groups.next() == PipeCore::Next::item) groups.pop();
  lanes.wait_until_over();
  return false;
}

}  // namespace weft::flow::detail
