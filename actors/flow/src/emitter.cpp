#include <weft/flow/detail/emitter.hpp>

#include <stdexcept>

#include <weft/errors.hpp>

namespace weft::flow::detail {

bool Production::run(ext::FunctionRef<void()> producer) {
  try {
    checkpoint();
    producer();
  } catch (const Cancelled&) {
    if (!stopped_) throw;
  } catch (...) {
    if (!stopped_) throw;
    report_error("flow::create's function, after its reader had stopped", std::current_exception());
  }
  if (sink_error_) std::rethrow_exception(sink_error_);
  return !stopped_;
}

void Production::pass_indirectly(ext::FunctionRef<bool()> deliver) {
  if (!boundary_.encloses_caller())
    throw std::logic_error("emit was called from another task than its flow's");
  if (stopped_) throw Cancelled();
  boundary_.call_outside([&] { pass(deliver); });
}

void Production::stop() {
  stopped_ = true;
  scope_.cancel();
  throw Cancelled();
}

}  // namespace weft::flow::detail
