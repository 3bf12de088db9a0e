#include <weft/errors.hpp>

#include <cxxabi.h>

#include <atomic>
#include <boost/core/demangle.hpp>
#include <cstdio>

namespace weft {

namespace {

/// An exception's text may quote a user, so it must not be able to start a line of its own.
void write_line(std::string_view source, const std::exception_ptr& error) {
  std::string line = "weft: ";
  for (const char c : std::string(source) + ": " + describe(error)) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte >= ' ' && byte != 0x7f) {
      line += c;
    } else {
      constexpr std::string_view digits = "0123456789abcdef";
      line += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
    }
  }
  line += '\n';
  static_cast<void>(std::fputs(line.c_str(), stderr));
}

std::atomic<ErrorHandler> error_handler{&write_line};

}  // namespace

ErrorHandler set_error_handler(ErrorHandler handler) noexcept {
  return error_handler.exchange(handler != nullptr ? handler : &write_line);
}

void report_error(std::string_view source, const std::exception_ptr& error) noexcept {
  error_handler.load()(source, error);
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
