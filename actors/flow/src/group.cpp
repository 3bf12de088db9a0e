#include <weft/flow/detail/group.hpp>

#include <stdexcept>
#include <string>

namespace weft::flow::detail {

void GroupPipeCore::claim() {
  if (claimed_.exchange(true)) throw std::logic_error("the items of a group can be read only once");
  pipe_.register_reader();
}

void GroupPipeCore::close_reader() noexcept {
  pipe_.close_reader();
  done_.notify();
}

bool GroupPipeCore::wait_for_room(Delay patience) {
  if (!pipe_.has_room() && !pipe_.reader_closed()) {
    wait_for_reader(patience, [this](TimePoint deadline) { return pipe_.wait_for_room(deadline); });
  }
  return !pipe_.reader_closed();
}

void GroupPipeCore::close(const std::exception_ptr& error) noexcept {
  pipe_.close(error);
  done_.notify();
}

void GroupPipeCore::wait_until_done(Delay patience) {
  wait_for_reader(patience, [this](TimePoint deadline) {
    return done_.wait(other_stage, [this] { return pipe_.reader_closed() || pipe_.closed(); }, deadline);
  });
}

void GroupPipeCore::wait_for_reader(Delay patience, ext::FunctionRef<bool(TimePoint)> wait) {
  if (!claimed_.load() && wait(patience.from_now())) return;
  if (!claimed_.load()) {
    throw Overflowed(
        "group_by is held up by a group that nobody reads: give flat_map a limit above the number of keys, "
        "or drop the groups that are not wanted");
  }
  wait(never);
}

void GroupSet::add(std::shared_ptr<GroupPipeCore> group) {
  if (groups_.size() == options_.max_groups) {
    throw Overflowed("group_by found more keys than its max_groups, " + std::to_string(options_.max_groups));
  }
  groups_.push_back(std::move(group));
}

void GroupSet::run(ext::FunctionRef<void()> route_all, const SinkHooks& reader) {
  const std::exception_ptr error = outcome_of(route_all);
  if (error && reader.failure_of_groups != nullptr) *reader.failure_of_groups = error;
  for (const std::shared_ptr<GroupPipeCore>& group : groups_) group->close(error);
  if (error) fail_with(error);
}

void GroupSet::wait_until_done() {
  for (const std::shared_ptr<GroupPipeCore>& group : groups_) group->wait_until_done(options_.patience);
}

}  // namespace weft::flow::detail
