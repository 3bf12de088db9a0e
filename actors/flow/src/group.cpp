#include <weft/flow/detail/group.hpp>

#include <stdexcept>
#include <string>

namespace weft::flow::detail {

void LaneCore::claim() {
  if (claimed_.exchange(true)) throw std::logic_error("the items of a group can be read only once");
  pipe_.name_reader();
}

void LaneCore::leave() noexcept {
  pipe_.leave();
  over_.ring();
}

bool LaneCore::admit(Delay patience) {
  if (!pipe_.has_room() && !pipe_.reader_left()) {
    wait_for_reader(patience, [this](TimePoint deadline) { return pipe_.wait_for_room(deadline); });
  }
  return !pipe_.reader_left();
}

void LaneCore::close(const std::exception_ptr& error) noexcept {
  pipe_.close(error);
  over_.ring();
}

void LaneCore::wait_until_over(Delay patience) {
  wait_for_reader(patience, [this](TimePoint deadline) {
    return over_.wait([this] { return pipe_.reader_left() || pipe_.closed(); }, deadline);
  });
}

void LaneCore::wait_for_reader(Delay patience, ext::FunctionRef<bool(TimePoint)> wait) {
  if (!claimed_.load() && wait(patience.from_now())) return;
  if (!claimed_.load()) {
    throw Overflowed(
        "group_by is held up by a group that nobody reads: give flat_map a limit above the number of keys, "
        "or drop the groups that are not wanted");
  }
  wait(never);
}

void Lanes::add(std::shared_ptr<LaneCore> lane) {
  if (lanes_.size() == options_.max_groups) {
    throw Overflowed("group_by found more keys than its max_groups, " + std::to_string(options_.max_groups));
  }
  lanes_.push_back(std::move(lane));
}

void Lanes::feed(ext::FunctionRef<void()> sort, const Downstream& reader) {
  const std::exception_ptr error = outcome_of(sort);
  if (error && reader.failure_of_groups != nullptr) *reader.failure_of_groups = error;
  for (const std::shared_ptr<LaneCore>& lane : lanes_) lane->close(error);
  if (error) fail_with(error);
}

void Lanes::wait_until_over() {
  for (const std::shared_ptr<LaneCore>& lane : lanes_) lane->wait_until_over(options_.patience);
}

}  // namespace weft::flow::detail
