#include <weft/flow/detail/publisher_reader.hpp>

#include <stdexcept>

#include <weft/ext/at_exit.hpp>
#include <weft/flow/options.hpp>

namespace weft::flow::detail {

PublisherReaderCore::PublisherReaderCore(PipeCore& pipe, std::size_t capacity)
    : pipe_(pipe), capacity_(capacity) {
  pipe.set_producers(ProducerGroup::make());  // It stays empty unless the publisher is a flow.
}

void PublisherReaderCore::attach(const std::shared_ptr<Subscription>& subscription) {
  if (!subscription) throw std::invalid_argument("on_subscribe was given a null subscription (rule 2.13)");
  ext::SpinGuard guard(lock_);
  const bool wanted = std::exchange(wants_subscription_, false);
  if (wanted) subscription_ = subscription;
  guard.unlock();
  wanted ? attached_.notify() : subscription->cancel();
}

bool PublisherReaderCore::admit() {
  if (pipe_.closed() || pipe_.reader_closed()) return false;
  if (pipe_.has_room()) return true;
  pipe_.close(std::make_exception_ptr(Overflowed("the publisher sent more than was requested (rule 1.1)")));
  attached_.notify();
  return false;
}

void PublisherReaderCore::complete() noexcept { end(nullptr); }

void PublisherReaderCore::fail(std::exception_ptr error) {
  if (!error) throw std::invalid_argument("on_error was given a null exception_ptr (rule 2.13)");
  end(std::move(error));
}

void PublisherReaderCore::abandon() noexcept {
  pipe_.abort();
  attached_.notify();
}

void PublisherReaderCore::end(std::exception_ptr error) noexcept {
  detach();
  pipe_.close(std::move(error));
  attached_.notify();
}

bool PublisherReaderCore::read(ext::FunctionRef<bool()> drain) {
  const ext::AtExit leaving([this] { close_reader(); });
  pipe_.register_reader();
  attached_.wait(other_stage, [this] { return pipe_.closed() || subscription(); });
  request(capacity_);
  return drain();
}

void PublisherReaderCore::cancel() noexcept {
  if (const std::shared_ptr<Subscription> live = detach()) live->cancel();
}

void PublisherReaderCore::close_reader() noexcept {
  pipe_.close_reader();
  cancel();
}

void PublisherReaderCore::request(std::size_t count) noexcept {
  if (const std::shared_ptr<Subscription> live = subscription())
    live->request(static_cast<std::int64_t>(count));
}

std::shared_ptr<Subscription> PublisherReaderCore::subscription() noexcept {
  const ext::SpinGuard guard(lock_);
  return subscription_;
}

std::shared_ptr<Subscription> PublisherReaderCore::detach() noexcept {
  const ext::SpinGuard guard(lock_);
  wants_subscription_ = false;
  return std::exchange(subscription_, nullptr);
}

}  // namespace weft::flow::detail
