#include "metrics.hpp"

#include <array>
#include <optional>
#include <string>
#include <unordered_map>

#include <weft/metrics.hpp>

namespace weft::grpc {
namespace {

struct MethodMetrics {
  std::optional<metrics::Histogram> seconds;
  std::array<std::optional<metrics::Counter>, static_cast<std::size_t>(Code::unauthenticated) + 1> calls;
};

}  // namespace

void count_call(Side side, std::string_view path, Code code, TimePoint start) {
  // Making a handle takes a lock that the whole process shares, so each thread keeps its own. A path is
  // static, and so is known by its address.
  thread_local std::array<std::unordered_map<const char*, MethodMetrics>, 2> handles;
  MethodMetrics& method = handles[static_cast<std::size_t>(side)][path.data()];
  std::optional<metrics::Counter>& calls = method.calls[static_cast<std::size_t>(code)];
  if (!calls) [[unlikely]] {
    const std::string prefix = side == Side::server ? "weft_grpc_server_" : "weft_grpc_client_";
    const metrics::Label label{"method", std::string(path.substr(1))};
    method.seconds = metrics::Histogram(prefix + "seconds", "Time from the start of a call to its status.",
                                        metrics::latency_bounds(), {label});
    calls = metrics::Counter(prefix + "calls_total", "Calls that have ended, by method and status.",
                             {label, {"code", std::string(name_of(code))}});
  }
  calls->add();
  method.seconds->observe(now() - start);
}

}  // namespace weft::grpc
