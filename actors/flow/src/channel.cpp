#include <weft/flow/sources.hpp>
#include <weft/task.hpp>

namespace weft::flow::detail {

void read_on_demand(weft::detail::ChannelCore& channel, Gate* gate, ext::FunctionRef<bool()> pass_one) {
  // The end needs no demand.
  Task<> onlooker;
  if (gate != nullptr) {
    onlooker = spawn({.await_stack = true}, [&] {
      channel.wait_until_closed();
      gate->look_again();
    });
  }
  do {
    if (gate != nullptr) gate->wait([&] { return channel.closed() && channel.size() == 0; });
  } while (pass_one());
}

}  // namespace weft::flow::detail
