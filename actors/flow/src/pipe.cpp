#include <weft/flow/detail/pipe.hpp>

#include <algorithm>
#include <bit>
#include <chrono>

#include <weft/flow/options.hpp>

namespace weft::flow::detail {

namespace {

/// Lets a writer on another core get ahead. The real clock is used, because a simulated one would stand
/// still.
void spin_briefly() noexcept {
  const auto until = std::chrono::steady_clock::now() + std::chrono::microseconds(2);
  while (std::chrono::steady_clock::now() < until) {
  }
}

}  // namespace

PipeCore::PipeCore(std::size_t capacity, Threading threading, ext::AtomicNotify* arrival) noexcept
    : capacity_(capacity),
      batch_(std::max<std::size_t>(capacity / 4, 1)),
      mask_(std::bit_ceil(capacity) - 1),
      threading_(threading),
      arrival_(arrival != nullptr ? *arrival : own_arrival_),
      write_limit_(capacity),
      release_at_(batch_) {}

PipeCore::Fence::Fence(PipeCore& its_pipe) noexcept
    : Alarm([](Alarm& self) noexcept {
        PipeCore& fenced = static_cast<Fence&>(self).pipe;
        fenced.published_.store(fenced.written_);
        fenced.arrival_.notify();
      }),
      pipe(its_pipe) {}

void PipeCore::register_reader() noexcept {
  reader_ = weft::detail::Caller::current();
  has_reader_.store(true, std::memory_order_release);  // Paired with the load in `add_reader_to`.
}

void PipeCore::add_producers_to(ext::Parties& parties) const noexcept {
  if (!has_item() && !closed()) producers_->add_to(parties);
}

void PipeCore::add_reader_to(ext::Parties& parties) const noexcept {
  if (has_reader_.load() && !reader_closed()) parties.add(reader_);
}

bool PipeCore::look_for_room() noexcept {
  write_limit_ = released_.load() + capacity_;
  return written_ != write_limit_;
}

bool PipeCore::wait_for_room(TimePoint deadline) {
  StageWait known([this](ext::Parties& parties) {
    if (released_.load() + capacity_ == published_.load()) add_reader_to(parties);
  });
  return room_.wait(other_stage, [this] { return has_room() || reader_closed(); }, deadline, &known);
}

void PipeCore::close(std::exception_ptr error) noexcept {
  if (closed()) return;
  fence_.disarm();
  error_ = std::move(error);
  closed_.store(true);
  arrival_.notify();
}

void PipeCore::abort() noexcept {
  if (!closed()) close(std::make_exception_ptr(Aborted()));
}

bool PipeCore::close_behind_writer() const noexcept {
  const std::size_t fresh = published_.load() - read_;
  return fresh != 0 && fresh < batch_ && !closed();
}

PipeCore::Next PipeCore::look_for_item(TimePoint deadline) {
  if (read_ != seen_) {
    checkpoint();
  } else {
    if (threading_ != Threading::one_thread && close_behind_writer()) spin_briefly();
    const auto ready = [this] { return has_item() || closed(); };
    StageWait known([this](ext::Parties& parties) { add_producers_to(parties); });
    if (!arrival_.wait(other_stage, ready, deadline, &known)) return Next::timed_out;
    seen_ = published_.load();
    if (read_ == seen_) return Next::end;
  }
  read_limit_ = read_ + std::min(seen_ - read_, checkpoint_interval);
  return Next::item;
}

void PipeCore::release() noexcept {
  release_at_ += batch_;
  released_.store(read_);
  room_.notify();
}

bool PipeCore::finish() const {
  if (error_) fail_with(error_);
  return true;
}

void PipeCore::close_reader() noexcept {
  reader_closed_.store(true);
  room_.notify();
}

Task<> start_writer(PipeCore& pipe, std::optional<std::size_t> loop, const SharedFunction<void()>& writer) {
  ext::require_loop("a flow that reads ahead");
  pipe.set_producers(ProducerGroup::make());
  pipe.register_reader();
  // A task that is cancelled before it starts never calls its function, so the function's destructor ends the
  // stream.
  const auto abort = [](PipeCore* unclosed) { unclosed->abort(); };
  auto task = [writer, target = std::unique_ptr<PipeCore, decltype(abort)>(&pipe, abort)] {
    target->close(outcome_of([&] {
      const ProducerGroup::Member member(target->producers());
      writer();
    }));
  };
  return loop ? spawn_on(*loop, std::move(task)) : spawn(std::move(task));
}

std::size_t upstream_loop(const HopOptions& options) {
  const ext::Loop& here = ext::require_loop("a flow with a hop");
  return options.loop.value_or((ext::index_of(here) + 1) % ext::loop_count(here));
}

}  // namespace weft::flow::detail
