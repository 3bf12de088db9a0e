#pragma once

#include <limits>

#include <weft/ext/alarm.hpp>
#include <weft/io/ext/transport.hpp>

namespace weft::io {

/// The state of `Transport::linger`.
class Transport::LingeringClose : ext::Alarm {
 public:
  LingeringClose(Transport& transport, const LingerOptions& options) noexcept;

  void update(int renewals) noexcept;
  void on_input() noexcept;

 private:
  /// Closes the transport if the wait is over, and else sets the time of the next check.
  void check() noexcept;

  Transport& transport_;
  LingerOptions options_;
  TimePoint deadline_;
  int unacknowledged_ = std::numeric_limits<int>::max();  ///< Bytes of output, at the last check.
  bool had_input_ = false;                                ///< Since the last check.
};

}  // namespace weft::io
