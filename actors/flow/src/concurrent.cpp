#include <weft/flow/detail/concurrent.hpp>

namespace weft::flow::detail {

void wait_to_zip(const PipeCore& left, const PipeCore& right, ext::AtomicNotify& arrival) {
  StageWait known([&](ext::Parties& parties) {
    if (can_zip(left, right)) return;
    left.add_producers_to(parties);
    right.add_producers_to(parties);
  });
  arrival.wait(other_stage, [&] { return can_zip(left, right); }, never, &known);
}

void CallLimit::acquire() {
  const auto has_room = [this] { return started_ - finished_.load(std::memory_order_relaxed) < limit_; };
  StageWait known([&](ext::Parties& parties) {
    if (!has_room()) parties.add(reader_);
  });
  room_.wait(other_stage, has_room, never, &known);
  ++started_;
}

}  // namespace weft::flow::detail
