#include <exception>
#include <stdexcept>

#include <weft/scope.hpp>
#include <weft/waiter.hpp>

namespace weft {

void Scope::wait_for_room(std::size_t limit) {
  if (limit == 0) throw std::invalid_argument("a concurrency limit must be at least 1");
  checkpoint();
  tasks_.wait_below(limit);
  // The room may come from the very failure that has cancelled the body.
  if (this_task::cancelled()) throw Cancelled();
}

void detail::run_scope(ext::FunctionRef<void(Scope&)> body) {
  ext::require_loop("scope");
  checkpoint();
  ext::require_stack();
  Scope scope;
  bool cancelled = false;
  try {
    body(scope);
    scope.tasks_.wait_below(1);
  } catch (const Cancelled&) {
    cancelled = true;
  } catch (...) {
    scope.tasks_.fail(std::current_exception());
  }
  scope.tasks_.close();
  scope.tasks_.check();
  if (cancelled) throw Cancelled();
}

}  // namespace weft
