#include <weft/errors.hpp>

#include <cxxabi.h>

#include <atomic>
#include <boost/core/demangle.hpp>

#include <weft/log.hpp>

#include "support/host.hpp"

namespace weft {

namespace {

void log_error(std::string_view source, const std::exception_ptr& error) {
  log(LogLevel::error, describe(error), {{"source", std::string(source)}});
}

std::atomic<ErrorHandler> error_handler{&log_error};  ///< Any thread. Sequentially consistent.

}  // namespace

ErrorHandler set_error_handler(ErrorHandler handler) noexcept {
  return error_handler.exchange(handler != nullptr ? handler : &log_error);
}

void report_error(std::string_view source, const std::exception_ptr& error) noexcept {
  if (!detail::has_crashed()) error_handler.load()(source, error);
}

std::string describe(const std::exception_ptr& error) {
  if (!error) return "no exception";
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& exception) {
    return exception.what();
  } catch (...) {
    return boost::core::demangle(abi::__cxa_current_exception_type()->name());
  }
}

}  // namespace weft
