#include <weft/flow/detail/body.hpp>

#include <stdexcept>
#include <string>

#include <weft/cancel.hpp>
#include <weft/flow/options.hpp>

namespace weft::flow::detail {

std::size_t checked_count(std::size_t count, const char* what) {
  if (count == 0) throw std::invalid_argument(std::string(what) + " must be at least 1");
  return count;
}

std::size_t checked_capacity(std::size_t capacity, const char* what) {
  if (capacity > max_capacity) {
    throw std::invalid_argument(std::string(what) + " must be at most " + std::to_string(max_capacity));
  }
  return checked_count(capacity, what);
}

std::exception_ptr outcome_of(ext::FunctionRef<void()> producer) noexcept {
  try {
    producer();
    return nullptr;
  } catch (const Cancelled&) {
    return std::make_exception_ptr(Aborted());
  } catch (...) {
    return std::current_exception();
  }
}

void fail_with(const std::exception_ptr& error) {
  if (this_task::cancelled()) throw Cancelled();
  std::rethrow_exception(error);
}

}  // namespace weft::flow::detail
