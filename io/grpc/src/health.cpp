#include <weft/grpc/health.hpp>

#include <google/protobuf/wrappers.pb.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include <weft/flow/hot.hpp>
#include <weft/grpc/server.hpp>

namespace weft::grpc {
namespace {

// On the wire these equal HealthCheckRequest and HealthCheckResponse. Declaring those here would keep a
// program from compiling health.proto itself, because protobuf allows each name once.
using HealthRequest = google::protobuf::StringValue;
using HealthResponse = google::protobuf::Int32Value;

constexpr Method<HealthRequest, HealthResponse> check_method{"/grpc.health.v1.Health/Check"};
constexpr Method<HealthRequest, Flow<HealthResponse>> watch_method{"/grpc.health.v1.Health/Watch"};

enum class ServingStatus : std::uint8_t { serving = 1, not_serving = 2, service_unknown = 3 };

HealthResponse response_of(ServingStatus status) {
  HealthResponse response;
  response.set_value(static_cast<std::int32_t>(status));
  return response;
}

}  // namespace

class Health::Statuses {
 public:
  Statuses() { announce(); }

  ServingStatus of(std::string_view service) const {
    const std::lock_guard lock(mutex_);
    const auto found = serving_.find(service);
    if (found == serving_.end()) return ServingStatus::service_unknown;
    return found->second && !is_shut_down_ ? ServingStatus::serving : ServingStatus::not_serving;
  }

  void set(std::string_view service, bool serving) {
    std::unique_lock lock(mutex_);
    serving_.insert_or_assign(std::string(service), serving);
    lock.unlock();
    announce();
  }

  void shut_down() {
    std::unique_lock lock(mutex_);
    is_shut_down_ = true;
    lock.unlock();
    announce();
    changes_.complete();
  }

  /// Gives the present status to `sink`, and then each change. A slow sink misses all but the latest.
  bool watch(std::string_view service, flow::detail::Sink<HealthResponse> sink) const {
    std::optional<ServingStatus> last;
    return changes_.buffered({.capacity = 1, .overflow = flow::Overflow::drop_oldest})
        .run([&](bool /*item*/) {
          const ServingStatus status = of(service);
          return std::exchange(last, status) == status || sink(response_of(status));
        });
  }

 private:
  void announce() const { changes_.try_publish(true); }

  mutable std::mutex mutex_;
  std::map<std::string, bool, std::less<>> serving_{{"", true}};
  bool is_shut_down_ = false;
  /// An item says that something may have changed. A new watcher gets the latest at once.
  const flow::Broadcast<bool> changes_{1};
};

Health::Health() : statuses_(std::make_shared<Statuses>()) {}

void Health::add_to(http::Router& routes) const {
  constexpr RouteOptions short_names{.max_message_size = 4096};
  const auto check = [statuses = statuses_](const HealthRequest& service) {
    const ServingStatus status = statuses->of(service.value());
    if (status == ServingStatus::service_unknown) throw Error(Code::not_found, "there is no such service");
    return response_of(status);
  };
  const auto watch = [statuses = statuses_](const HealthRequest& service) {
    return flow::detail::erased<HealthResponse>(
        [&](flow::detail::Sink<HealthResponse> sink) { return statuses->watch(service.value(), sink); });
  };
  route(routes, check_method, check, short_names);
  route(routes, watch_method, watch, short_names);
}

void Health::set_serving(std::string_view service, bool serving) const { statuses_->set(service, serving); }

void Health::shutdown() const { statuses_->shut_down(); }

}  // namespace weft::grpc
