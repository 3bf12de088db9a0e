#include <weft/flow/detail/producer_group.hpp>

#include <utility>

namespace weft::flow::detail {

ProducerGroup::Member::Member(ProducerGroup& group) noexcept : group_(group) {
  const ext::BiasedGuard guard(group.lock_);
  group.members_.push_back(*this);
}

ProducerGroup::Member::~Member() {
  const ext::BiasedGuard guard(group_.lock_);
  unlink();
  if (std::exchange(group_.searched_, false) && !group_.members_.empty()) ext::KnownWait::parties_changed();
}

void ProducerGroup::add_to(ext::Parties& parties) noexcept {
  parties.proof = ext::Parties::Proof::if_all_are_stuck;
  const ext::BiasedGuard guard(lock_);
  searched_ = true;
  for (const Member& member : members_) parties.add(member.work_);
}

}  // namespace weft::flow::detail
