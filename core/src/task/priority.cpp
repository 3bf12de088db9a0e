#include <weft/priority.hpp>

#include <weft/waiter.hpp>

namespace weft::detail {

PriorityScope::PriorityScope(Priority priority) {
  checkpoint();
  if (local.run_context == nullptr) return;
  local.run_context->set_priority(priority);
  if (priority == Priority::background && outer_ != priority) ext::force_yield();
}

PriorityScope::~PriorityScope() {
  if (local.run_context != nullptr) local.run_context->set_priority(outer_);
}

}  // namespace weft::detail
