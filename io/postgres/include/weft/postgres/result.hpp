#pragma once

#include <array>
#include <boost/describe/class.hpp>
#include <boost/describe/members.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <weft/postgres/detail/values.hpp>
#include <weft/postgres/error.hpp>

struct pg_result;

namespace weft::postgres {

namespace detail {
template <class T>
class RowReader;
}

/// What one statement has returned. Any thread; nothing here waits.
///
/// A row is read as a struct with `BOOST_DESCRIBE_STRUCT`, whose members each need a column of their name; as
/// a `std::tuple` or `std::pair` of all the columns; or as the value of its only column. A value that does
/// not fit throws `Error`.
class Result {
 public:
  /// Takes over a result of libpq's, in text format.
  explicit Result(pg_result* result = nullptr) noexcept : result_(result) {}

  /// How many rows it has.
  std::size_t size() const noexcept;
  bool empty() const noexcept { return size() == 0; }
  std::size_t columns() const noexcept;

  /// How many rows the statement has inserted, updated, deleted or selected.
  std::uint64_t affected() const noexcept;

  template <class Row>
  std::vector<Row> all() const {
    const detail::RowReader<Row> reader(*this);
    std::vector<Row> rows;
    rows.reserve(size());
    for (std::size_t row = 0, end = size(); row < end; ++row) rows.push_back(reader.read(row));
    return rows;
  }

  /// Throws `Error` unless there is exactly one row.
  template <class Row>
  Row one() const {
    require_one_row();
    return detail::RowReader<Row>(*this).read(0);
  }

  /// As `one`, but empty if there is no row.
  template <class Row>
  std::optional<Row> optional() const {
    if (empty()) return std::nullopt;
    return std::optional<Row>(std::in_place, one<Row>());
  }

  /// One value. Throws `std::out_of_range` for a row or a column that is not there.
  template <class T>
  T get(std::size_t row, std::size_t column) const {
    try {
      return detail::read<T>(cell(row, column));
    } catch (const Error& error) {
      blame(column, error);
    }
  }

  /// The index of the column with this name. Throws `Error` unless there is exactly one.
  std::size_t column(std::string_view name) const;

  /// For the rest of libpq's functions.
  pg_result* native() const noexcept { return result_.get(); }

 private:
  template <class T>
  friend class detail::RowReader;

  struct Clear {
    void operator()(pg_result* result) const noexcept;
  };

  detail::Cell cell(std::size_t row, std::size_t column) const;
  [[noreturn]] void blame(std::size_t column, const Error& error) const;
  void require_one_row() const;
  void require_columns(std::size_t count) const;

  std::unique_ptr<pg_result, Clear> result_;
};

namespace detail {

template <class T>
class RowReader {
 public:
  explicit RowReader(const Result& result) : result_(result) {
    if constexpr (is_tuple) {
      result.require_columns(std::tuple_size_v<T>);
    } else {
      result.require_columns(1);
    }
  }

  T read(std::size_t row) const {
    if constexpr (is_tuple) {
      return [&]<std::size_t... Column>(std::index_sequence<Column...>) {
        return T{result_.get<std::tuple_element_t<Column, T>>(row, Column)...};
      }(std::make_index_sequence<std::tuple_size_v<T>>());
    } else {
      return result_.get<T>(row, 0);
    }
  }

 private:
  static constexpr bool is_tuple = requires { std::tuple_size<T>::value; };

  const Result& result_;
};

template <class T>
  requires boost::describe::has_describe_members<T>::value
class RowReader<T> {
  using Members =
      boost::describe::describe_members<T, boost::describe::mod_any_access | boost::describe::mod_inherited>;

  template <template <class...> class List, class... Member>
  static auto find_columns(const Result& result, List<Member...> /*members*/) {
    return std::array<std::size_t, sizeof...(Member)>{result.column(Member::name)...};
  }

 public:
  explicit RowReader(const Result& result) : result_(result), columns_(find_columns(result, Members())) {}

  T read(std::size_t row) const {
    T value{};
    std::size_t index = 0;
    const auto fill = [&]<class Field>(Field& field) { field = result_.get<Field>(row, columns_[index++]); };
    [&]<template <class...> class List, class... Member>(List<Member...>) {
      (fill(value.*Member::pointer), ...);
    }(Members());
    return value;
  }

 private:
  const Result& result_;
  const decltype(find_columns(std::declval<const Result&>(), Members())) columns_;
};

}  // namespace detail
}  // namespace weft::postgres
