#pragma once

#include <stop_token>

#include <weft/ext/run_context.hpp>

namespace weft::detail {

/// A stop that is requested when the running job's is, unless a shield is in the way, or on its own. Make it
/// on the job's thread; any thread may then use it.
class InnerStop {
 public:
  const std::stop_token& token() const noexcept { return token_; }
  void request() noexcept { source_.request_stop(); }

 private:
  struct Forward {
    void operator()() const noexcept { inner->request(); }
    InnerStop* inner;
  };

  static std::stop_token outer() noexcept {
    const ext::RunContext* const run_context = ext::RunContext::current();
    const bool stoppable =
        run_context != nullptr && run_context->stop_token() != nullptr && !run_context->shielded();
    return stoppable ? *run_context->stop_token() : std::stop_token();
  }

  std::stop_source source_;
  const std::stop_token token_ = source_.get_token();
  const std::stop_callback<Forward> forward_{outer(), Forward{this}};
};

}  // namespace weft::detail
