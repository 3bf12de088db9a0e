#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <weft/postgres/detail/values.hpp>

namespace weft::postgres {

namespace detail {
class StatementReader;
}

/// Statements that go to the server together, for `Executor::run`. It keeps copies of their parameters. Any
/// thread; nothing here waits.
class Pipeline {
 public:
  /// Adds one statement, in which `$1`, `$2` and so on stand for the parameters. If it throws, nothing has
  /// been added.
  template <class... Parameters>
  Pipeline& add(std::string_view sql, const Parameters&... parameters) {
    const std::size_t before = data_.size();
    try {
      begin_statement(sql, sizeof...(parameters));
      (add_parameter(parameters), ...);
    } catch (...) {
      data_.resize(before);
      throw;
    }
    ++size_;
    return *this;
  }

  std::size_t size() const noexcept { return size_; }

 private:
  friend class detail::StatementReader;

  template <class T>
  void add_parameter(const T& value) {
    const std::size_t start = begin_parameter();
    end_parameter(start, detail::write(data_, value), detail::is_array<T>);
  }

  void begin_statement(std::string_view sql, std::size_t parameters);
  std::size_t begin_parameter();
  void end_parameter(std::size_t start, detail::Kind kind, bool array);

  std::string data_;  ///< Each statement and then its parameters, each as a header, its text and a NUL.
  std::size_t size_ = 0;
};

}  // namespace weft::postgres
