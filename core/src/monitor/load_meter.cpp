#include "monitor/load_meter.hpp"

#include <algorithm>
#include <utility>

#include "loop/probe.hpp"

namespace weft::detail {

namespace {
using namespace std::chrono_literals;
using Seconds = std::chrono::duration<float>;

/// Long enough that one slow handler, or a burst of new clients, does not make a loop look busy.
constexpr Seconds averaged_over = 200ms;

constexpr auto long_turn = 10ms;

/// For a loop that is given no CPU. A short wait for one says nothing about the loop.
constexpr auto longest_turn = 500ms;
}  // namespace

void LoadMeter::add_loop(const LoopProbe& probe) {
  readings_.push_back({&probe});
  loads_.emplace_back();
}

void LoadMeter::add(ext::LoadObserver& observer) {
  const std::lock_guard lock(mutex_);
  observers_.push_back(observer);
}

void LoadMeter::remove(ext::LoadObserver& observer) noexcept {
  const std::lock_guard lock(mutex_);
  observer.unlink();
}

bool LoadMeter::is_stalled(Reading& reading, TimePoint present) noexcept {
  const LoopProbe& probe = *reading.probe;
  const bool awake = probe.awake() && probe.thread() != nullptr;
  const std::uint32_t progress = probe.progress();
  if (std::exchange(reading.progress, progress) != progress || !awake || reading.turn_seen == never) {
    reading.turn_seen = awake ? present : never;
    reading.cpu_time.reset();
    return false;
  }
  const std::chrono::nanoseconds held = present - reading.turn_seen;
  if (held < long_turn) return false;
  if (!reading.cpu_time) reading.cpu_time = probe.thread()->cpu_time();
  return held >= longest_turn || probe.thread()->is_occupied(*reading.cpu_time, long_turn);
}

void LoadMeter::sample() noexcept {
  const TimePoint present = now();
  const Seconds elapsed = present - std::exchange(sampled_, present);
  if (elapsed <= 0s) return;
  const float weight = std::min(elapsed / averaged_over, 1.0F);
  for (std::size_t index = 0; index < loads_.size(); ++index) {
    Reading& reading = readings_[index];
    ext::Load& load = loads_[index];
    const std::chrono::nanoseconds busy_time = reading.probe->busy_time();
    const Seconds busy = busy_time - std::exchange(reading.busy_time, busy_time);
    load.busy += weight * (std::clamp(busy / elapsed, 0.0F, 1.0F) - load.busy);
    load.stalled = is_stalled(reading, present);
  }
  publish(weight);
}

void LoadMeter::reset() noexcept {
  std::ranges::fill(loads_, ext::Load());
  publish(1);
}

void LoadMeter::publish(float weight) noexcept {
  const std::lock_guard lock(mutex_);
  for (ext::LoadObserver& observer : observers_) observer.on_load(loads_, weight);
}

}  // namespace weft::detail
