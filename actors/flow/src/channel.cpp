#include <weft/flow/sources.hpp>
#include <weft/task.hpp>

namespace weft::flow::detail {

void read_on_demand(weft::detail::ChannelCore& channel, DemandGate* gate, ext::FunctionRef<bool()> pass_one) {
  // The end of the stream needs no demand, so closing the channel must also end the wait at the gate.
  Task<> close_watcher;
  if (gate != nullptr) {
    close_watcher = spawn({.await_stack = true}, [&] {
      channel.wait_until_closed();
      gate->notify();
    });
  }
  do {
    if (gate != nullptr) gate->wait([&] { return channel.closed() && channel.size() == 0; });
  } while (pass_one());
}

}  // namespace weft::flow::detail
