#include <weft/priority.hpp>

#include <weft/waiter.hpp>

namespace weft::detail {

PriorityScope::PriorityScope(Priority priority) {
  checkpoint();
  if (local.strand == nullptr) return;
  local.strand->set_priority(priority);
  if (priority == Priority::background && outer_ != priority) ext::give_way();
}

PriorityScope::~PriorityScope() {
  if (local.strand != nullptr) local.strand->set_priority(outer_);
}

}  // namespace weft::detail
