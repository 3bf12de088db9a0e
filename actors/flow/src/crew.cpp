#include <weft/flow/detail/crew.hpp>

#include <utility>

namespace weft::flow::detail {

Crew::Member::Member(Crew& crew) noexcept : crew_(crew) {
  const ext::BiasedGuard guard(crew.lock_);
  crew.members_.push_back(*this);
}

Crew::Member::~Member() {
  const ext::BiasedGuard guard(crew_.lock_);
  unlink();
  if (std::exchange(crew_.searched_, false) && !crew_.members_.empty()) ext::KnownWait::parties_changed();
}

void Crew::add_to(ext::Parties& parties) noexcept {
  parties.proof = ext::Parties::Proof::if_all_are_stuck;
  const ext::BiasedGuard guard(lock_);
  searched_ = true;
  for (const Member& member : members_) parties.add(member.work_);
}

}  // namespace weft::flow::detail
