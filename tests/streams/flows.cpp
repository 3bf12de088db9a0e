#include "flows.hpp"

namespace weft::test {

Flow<int> numbers(int count) { return flow::range(0, count); }

Flow<int> failing_after(int count) {
  return flow::concat(numbers(count), flow::fail<int>(std::runtime_error("boom")));
}

Flow<int> at_times(const Ints& times) {
  return flow::create<int>([times](flow::Emitter<int>& emit) {
    const TimePoint start = now();
    for (const int time : times) {
      sleep_until(start + time * 1ms);
      emit(time);
    }
  });
}

Flow<int> silence() {
  return flow::create<int>([](flow::Emitter<int>& /*emit*/) { sleep_until(never); });
}

Flow<int> SourceCounts::watch(const Flow<int>& source) {
  return flow::create<int>([this, source](flow::Emitter<int>& emit) {
    ++runs;
    ++running;
    const auto ended = defer([this] { --running; });
    source.for_each([&](int item) {
      ++items;
      emit(item);
    });
  });
}

std::string transcript(const Flow<int>& items) {
  std::string text;
  try {
    items.for_each([&](int item) { text += " " + std::to_string(item); });
  } catch (const std::exception& error) {
    text += std::string(" ") + error.what();
  }
  return text.erase(0, 1);
}

void Recorder::on_subscribe(std::shared_ptr<Subscription> given) {
  log += "subscribe";
  subscription = std::move(given);
  if (first_request != 0) subscription->request(first_request);
}

void Recorder::on_next(int item) { log += " " + std::to_string(item); }
void Recorder::on_error(std::exception_ptr error) { log += " " + describe(error); }
void Recorder::on_complete() { log += " complete"; }

}  // namespace weft::test
