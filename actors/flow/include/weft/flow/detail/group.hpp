// `group_by`. A routing task writes the items into one pipe for each key, and queues each new group for the
// reader. The queue of groups has room for `max_groups`, so a reader that is busy with earlier groups never
// blocks the routing task there, and the earlier groups can end.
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

/// The state of a group besides its pipe. The routing task writes, and the reader may be on any thread.
class GroupPipeCore {
 public:
  explicit GroupPipeCore(PipeCore& pipe) noexcept : pipe_(pipe) {}

  /// Makes the caller the group's reader. Throws `std::logic_error` the second time.
  void claim();
  /// The reader has stopped, or there will never be one.
  void close_reader() noexcept;

  /// For the writer: waits for room. False if the item is not wanted.
  bool wait_for_room(Delay patience);
  void close(const std::exception_ptr& error) noexcept;

  /// Waits until the reader or the writer has closed its end.
  void wait_until_done(Delay patience);

 private:
  /// Throws `Overflowed` if `wait` takes longer than `patience` and there is still no reader.
  void wait_for_reader(Delay patience, ext::FunctionRef<bool(TimePoint)> wait);

  PipeCore& pipe_;
  ext::AtomicNotify done_;
  std::atomic<bool> claimed_{false};  ///< Set by the group's one reader, and read by the task that feeds it.
};

/// The groups of one run. Only the loop of that run touches them.
class GroupSet {
 public:
  explicit GroupSet(const GroupOptions& options) noexcept : options_(options) {}

  /// Throws `Overflowed` if there are too many.
  void add(std::shared_ptr<GroupPipeCore> group);

  /// Calls `route_all`, and then closes every group with its outcome.
  void run(ext::FunctionRef<void()> route_all, const SinkHooks& reader);

  /// From now on, items with a new key are discarded. The groups that the reader has already go on.
  void seal() noexcept { sealed_ = true; }
  bool sealed() const noexcept { return sealed_; }
  void wait_until_done();

 private:
  GroupOptions options_;
  std::vector<std::shared_ptr<GroupPipeCore>> groups_;
  bool sealed_ = false;
};

template <class T>
struct GroupPipe {
  explicit GroupPipe(std::size_t capacity) : pipe(capacity, PipeCore::Threading::any_threads) {}

  Pipe<T> pipe;
  GroupPipeCore core{pipe};
};

struct CloseGroupReader {
  void operator()(GroupPipeCore* group) const noexcept { group->close_reader(); }
};
using GroupReaderGuard = std::unique_ptr<GroupPipeCore, CloseGroupReader>;

/// The body of a group. Dropping its last copy tells the writer that no reader will come.
template <class T>
struct GroupBody {
  bool operator()(Sink<T> sink) const {
    group->core.claim();
    const GroupReaderGuard stopped(&group->core);
    return group->pipe.drain(sink);
  }

  std::shared_ptr<GroupPipe<T>> group;
  GroupReaderGuard dropped{&group->core};
};

template <class Group, class T, class Key>
bool group_by(const AnyBody<T>& up, ext::FunctionRef<Key(const T&)> key_of, const GroupOptions& options,
              Sink<Group> sink) {
  GroupSet open_groups(options);
  const auto route_all = [&](Sink<Group> announce) {
    std::unordered_map<Key, GroupPipe<T>*> by_key;
    const ext::Ref<ProducerGroup> producers = ProducerGroup::make();
    const ProducerGroup::Member router(*producers);
    const auto route = [&](T&& item) {
      Key key = key_of(item);
      auto found = by_key.find(key);
      if (found == by_key.end()) {
        if (open_groups.sealed()) return true;
        auto group = std::make_shared<GroupPipe<T>>(options.capacity);
        group->pipe.set_producers(producers);
        open_groups.add({group, &group->core});
        found = by_key.emplace(key, group.get()).first;
        announce(Group{std::move(key), decltype(Group::items)(AnyBody<T>(GroupBody<T>{group}))});
      }
      if (GroupPipe<T>& group = *found->second; group.core.wait_for_room(options.patience))
        group.pipe.push(std::move(item));
      return true;
    };
    open_groups.run([&] { up(route); }, sink);
  };
  ReadAhead<Group> groups(route_all, options.max_groups);
  if (groups.drain(sink)) return true;
  open_groups.seal();
  while (groups.has_item() && groups.next() == PipeCore::Next::item) groups.pop();
  open_groups.wait_until_done();
  return false;
}

}  // namespace weft::flow::detail
