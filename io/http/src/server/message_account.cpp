#include <stdexcept>

#include <weft/http/ext/grpc.hpp>

#include "message/body_reader.hpp"
#include "server/handler_call.hpp"

namespace weft::http {

/// It may outlive the request and the server, as a copy of the body's flow may.
struct MessageAccount::State : ext::Pooled {
  State(const ServerState& server, ext::Counted* its_reader)
      : budget(server.budget), stall_limit(server.options.stall_timeout), charge(*budget) {
    if (its_reader != nullptr) reader = ext::Ref<BodyReader>::share(static_cast<BodyReader*>(its_reader));
  }

  void set_reserved(std::size_t bytes) const noexcept {
    if (reader) reader->set_reserved(bytes);
  }

  const std::shared_ptr<MemoryBudget> budget;
  const Delay stall_limit;
  ext::Ref<BodyReader> reader;  ///< Null if all of the body has arrived.
  MemoryCharge charge;          ///< Large or zero, so that any thread may change it.
  ProgressTracker tracker;
};

MessageAccount::MessageAccount(const Request& request)
    : state_([&] {
        const HandlerOwner* const call = HandlerCall::current();
        if (call == nullptr) throw std::logic_error("a filter has moved a gRPC call out of its request");
        return new State(*call->server(), static_cast<const IncomingRequest&>(request).body_reader());
      }()) {
  hold(0, 0);
}

MessageAccount::~MessageAccount() { state_->set_reserved(0); }

void MessageAccount::hold(std::size_t arrived, std::size_t length) {
  State& state = *state_;
  if (state.reader) state.reader->allow_silence(arrived == 0);
  if (arrived <= MemoryBudget::small) {
    state.tracker = {};
    state.set_reserved(0);
    return state.charge.resize(0);
  }
  if (state.charge.amount() != length && !state.charge.try_admit(arrived, length)) throw no_memory();
  state.set_reserved(state.charge.amount() - arrived);
  const std::size_t least = state.charge.blocks_others() ? MemoryBudget::small : 0;
  if (state.tracker.is_stalled(arrived, least, state.stall_limit)) throw body_stalled();
}

}  // namespace weft::http
