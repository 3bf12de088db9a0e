#include <weft/circuit_breaker.hpp>

#include <mutex>

#include <weft/cancel.hpp>
#include <weft/errors.hpp>
#include <weft/task.hpp>

namespace weft {

struct CircuitBreaker::Circuit {
  explicit Circuit(CircuitBreakerOptions its_options) noexcept : options(std::move(its_options)) {}

  bool is_open() const noexcept { return failures >= options.failures; }

  const CircuitBreakerOptions options;
  std::mutex mutex;          ///< Guards the rest.
  std::size_t failures = 0;  ///< In a row.
  /// It changes when the breaker opens or closes. The outcome of a call that began before then is ignored.
  std::uint64_t generation = 0;
  TimePoint next_probe;
  bool is_probing = false;
};

CircuitBreaker::CircuitBreaker(CircuitBreakerOptions options)
    : shared_(std::make_shared<Circuit>(std::move(options))) {
  if (shared_->options.failures == 0)
    throw std::invalid_argument("a circuit breaker opens after at least one failure");
}

CircuitBreaker::State CircuitBreaker::state() const noexcept {
  const std::lock_guard lock(shared_->mutex);
  if (!shared_->is_open()) return State::closed;
  return shared_->is_probing || now() >= shared_->next_probe ? State::half_open : State::open;
}

CircuitBreaker::AdmittedCall::AdmittedCall(std::shared_ptr<Circuit> circuit) : circuit_(std::move(circuit)) {
  checkpoint();
  const std::lock_guard lock(circuit_->mutex);
  generation_ = circuit_->generation;
  if (!circuit_->is_open()) return;
  if (now() < circuit_->next_probe) throw CircuitOpen();
  // A probe that hangs holds up the next one only for this long.
  circuit_->next_probe = circuit_->options.open_for.from_now();
  circuit_->is_probing = true;
}

void CircuitBreaker::AdmittedCall::judge_exception() {
  fail();
  try {
    throw;
  } catch (const Cancelled&) {
    if (now() < this_task::deadline()) verdict_ = Verdict::none;
  } catch (const std::exception& error) {
    if (circuit_->options.counts_if && !circuit_->options.counts_if(error)) verdict_ = Verdict::success;
  }
}

CircuitBreaker::AdmittedCall::~AdmittedCall() {
  Circuit& circuit = *circuit_;
  const std::lock_guard lock(circuit.mutex);
  if (generation_ != circuit.generation) return;
  const bool was_open = circuit.is_open();
  circuit.is_probing = false;
  if (verdict_ != Verdict::none) circuit.failures = verdict_ == Verdict::failure ? circuit.failures + 1 : 0;
  if (circuit.is_open())
    circuit.next_probe = verdict_ == Verdict::none ? now() : circuit.options.open_for.from_now();
  if (circuit.is_open() != was_open) ++circuit.generation;
}

}  // namespace weft
