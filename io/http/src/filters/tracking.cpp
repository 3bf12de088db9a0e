// The filters that follow a request from its start to its end: its id, its log line, its metrics and its
// deadline.
#include <array>
#include <random>

#include <weft/cancel.hpp>
#include <weft/ext/simulation.hpp>
#include <weft/http/filters.hpp>
#include <weft/log.hpp>

#include "inspect/metrics.hpp"
#include "message/syntax.hpp"
#include "server/handler_call.hpp"

namespace weft::http {
namespace {

constexpr std::string_view id_field = "request_id";

/// 90 random bits: at 15 characters, a string holds them without allocating.
std::string new_id() {
  thread_local std::mt19937_64 random = [] {
    std::random_device device;
    std::seed_seq seed{device(), device(), device(), device()};
    return std::mt19937_64(seed);
  }();
  constexpr std::string_view digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_.";
  std::array<char, 15> id{};
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < id.size(); ++i, bits /= digits.size()) {
    if (i % 10 == 0) bits = ext::simulation() == nullptr ? random() : ext::random_seed();
    id[i] = digits[bits % digits.size()];
  }
  return {id.data(), id.size()};
}

bool is_id(std::string_view text) noexcept {
  static constexpr Alphabet alphabet("-_.:=+/");
  return !text.empty() && text.size() <= 128 && alphabet.contains_all(text);
}

void log_request(const Request& request, TimePoint start, const ResponseOutcome& outcome) {
  const auto duration = std::chrono::duration_cast<std::chrono::microseconds>(now() - start);
  const bool is_broken = !outcome.broken_by.empty();
  const std::size_t extra = is_broken ? 2 : outcome.status == client_closed_request ? 1 : 0;
  const std::array<LogField, 8> fields{{{"method", std::string(request.method())},
                                        {"path", std::string(request.path())},
                                        {"status", std::to_string(outcome.status)},
                                        {"duration_us", std::to_string(duration.count())},
                                        {"peer", request.client_address().text()},
                                        {"bytes", std::to_string(outcome.bytes)},
                                        {"route", std::string(extra > 0 ? request.route() : "")},
                                        {"broken_by", std::string(outcome.broken_by)}}};
  log(LogLevel::info, "request", std::span(fields).first(fields.size() - 2 + extra));
}

void measure_request(const Request& request, TimePoint start, const ResponseOutcome& outcome) {
  count_for_route(request.method(), request.route(), outcome.status, now() - start);
}

/// A filter that calls `report` once for each request, when its outcome is final.
template <void (*report)(const Request&, TimePoint start, const ResponseOutcome&)>
Filter reporting() {
  return [](Request& request, Next next) {
    const TimePoint start = now();
    try {
      Response response = next();
      if (HandlerCall* const call = HandlerCall::may_change(response) ? HandlerCall::current() : nullptr) {
        call->on_outcome(
            [start, context = Context::current()](const Request& done, const ResponseOutcome& outcome) {
              const ContextGuard guard(context);
              report(done, start, outcome);
            });
      } else {
        report(request, start, {response.status(), response.body().size()});
      }
      return response;
    } catch (const Cancelled&) {
      const HandlerCall* const call = HandlerCall::current();
      const bool is_abandoned = call != nullptr && call->request().is_abandoned();
      report(request, start, {is_abandoned ? client_closed_request : 503, 0});
      throw;
    }
  };
}

}  // namespace

Filter request_id(RequestIdOptions options) {
  Response().add_header(options.header, "");  // A bad name throws now, and not for each request.
  return [options = std::move(options)](Request& request, Next next) {
    const std::string_view given = options.trust_client ? request.header(options.header).value_or("") : "";
    const std::string id = is_id(given) ? std::string(given) : new_id();
    Response response = with_log_field(std::string(id_field), id, next);
    response.set_header(options.header, id);
    return response;
  };
}

std::string_view current_request_id() noexcept { return log_field(id_field); }

Filter access_log() { return reporting<log_request>(); }
Filter route_metrics() { return reporting<measure_request>(); }

Filter deadline(Delay limit) {
  return [limit](Request& /*request*/, Next next) {
    try {
      return with_timeout(limit, next);
    } catch (const TimedOut&) {
      throw Error(503, "the request took too long");
    }
  };
}

}  // namespace weft::http
