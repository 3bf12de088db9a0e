#pragma once

#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>

namespace weft {

/// Thrown by a wait when the caller is cancelled. It is no `std::exception`, so that ordinary handlers let it
/// pass. Catching it changes nothing: the next wait throws it again.
struct Cancelled {};

/// `with_timeout` or `with_deadline` ran out of time.
struct TimedOut : std::runtime_error {
  TimedOut() : std::runtime_error("timed out") {}
};

/// The future that was read has been cancelled. The reader has not.
struct FutureCancelled : std::runtime_error {
  FutureCancelled() : std::runtime_error("the future was cancelled") {}
};

/// The promise was destroyed before it was settled.
struct BrokenPromise : std::runtime_error {
  BrokenPromise() : std::runtime_error("the promise was dropped without a value") {}
};

/// The wait is on a cycle of actors, tasks or jobs that wait for each other. The text names them.
struct Deadlock : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Work was handed to a runtime that has begun to shut down.
struct RuntimeStopped : std::runtime_error {
  RuntimeStopped() : std::runtime_error("the runtime has stopped") {}
};

/// Receives the exceptions that nobody else will see, with the name of the work that threw. It runs on any
/// thread, on several at once, and must neither wait nor throw.
using ErrorHandler = void (*)(std::string_view source, const std::exception_ptr& error);

/// Sets the handler for the whole process and returns the previous one. Null restores the default, which
/// gives it to `log` as an error. Any thread.
ErrorHandler set_error_handler(ErrorHandler handler) noexcept;

/// Gives `error` to the error handler. Any thread; never waits.
void report_error(std::string_view source, const std::exception_ptr& error) noexcept;

/// The text of an exception: `what()` if it has one, else the name of its type.
std::string describe(const std::exception_ptr& error);

}  // namespace weft
