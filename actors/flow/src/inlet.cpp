#include <weft/flow/detail/inlet.hpp>

#include <stdexcept>

#include <weft/ext/at_exit.hpp>
#include <weft/flow/options.hpp>

namespace weft::flow::detail {

void InletCore::attach(const std::shared_ptr<Subscription>& subscription) {
  if (!subscription) throw std::invalid_argument("on_subscribe was given a null subscription (rule 2.13)");
  ext::SpinGuard guard(lock_);
  const bool wanted = std::exchange(wants_subscription_, false);
  if (wanted) subscription_ = subscription;
  guard.unlock();
  wanted ? attached_.ring() : subscription->cancel();
}

bool InletCore::admit() {
  if (pipe_.closed() || pipe_.reader_left()) return false;
  if (pipe_.has_room()) return true;
  pipe_.close(std::make_exception_ptr(Overflowed("the publisher sent more than was requested (rule 1.1)")));
  attached_.ring();
  return false;
}

void InletCore::complete() noexcept { end(nullptr); }

void InletCore::fail(std::exception_ptr error) {
  if (!error) throw std::invalid_argument("on_error was given a null exception_ptr (rule 2.13)");
  end(std::move(error));
}

void InletCore::abandon() noexcept {
  pipe_.abort();
  attached_.ring();
}

void InletCore::end(std::exception_ptr error) noexcept {
  detach();
  pipe_.close(std::move(error));
  attached_.ring();
}

bool InletCore::read(ext::FunctionRef<bool()> drain) {
  const ext::AtExit leaving([this] { leave(); });
  attached_.wait([this] { return pipe_.closed() || subscription(); });
  request(capacity_);
  return drain();
}

void InletCore::cancel() noexcept {
  if (const std::shared_ptr<Subscription> live = detach()) live->cancel();
}

void InletCore::leave() noexcept {
  pipe_.leave();
  cancel();
}

void InletCore::request(std::size_t count) noexcept {
  if (const std::shared_ptr<Subscription> live = subscription())
    live->request(static_cast<std::int64_t>(count));
}

std::shared_ptr<Subscription> InletCore::subscription() noexcept {
  const ext::SpinGuard guard(lock_);
  return subscription_;
}

std::shared_ptr<Subscription> InletCore::detach() noexcept {
  const ext::SpinGuard guard(lock_);
  wants_subscription_ = false;
  return std::exchange(subscription_, nullptr);
}

}  // namespace weft::flow::detail
