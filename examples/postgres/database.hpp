// libpq's non-blocking calls, turned into ones that wait.
#pragma once

#include <libpq-fe.h>

#include <array>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <weft/cancel.hpp>
#include <weft/io/wait_fd.hpp>
#include <weft/offload.hpp>
#include <weft/resource_pool.hpp>

using Parameters = std::vector<std::string>;
using Rows = std::vector<std::vector<std::optional<std::string>>>;

template <auto Free>
struct Freeing {
  void operator()(auto* pointer) const { Free(pointer); }
};

class Connection {
 public:
  /// libpq resolves names and reads files as it connects, so each step runs on the blocking pool.
  explicit Connection(const std::string& settings)
      : connection_(weft::blocking([&] { return PQconnectStart(settings.c_str()); })) {
    require(PQstatus(get()) != CONNECTION_BAD);
    for (auto step = PGRES_POLLING_WRITING; step != PGRES_POLLING_OK;) {
      // The socket is asked for each time, because libpq replaces it when it tries another address.
      weft::wait_fd(PQsocket(get()),
                    step == PGRES_POLLING_READING ? weft::Ready::readable : weft::Ready::writable);
      step = weft::blocking([&] { return PQconnectPoll(get()); });
      require(step != PGRES_POLLING_FAILED);
    }
    require(PQsetnonblocking(get(), 1) == 0);
  }

  Rows query(const std::string& sql, const Parameters& parameters) {
    send(sql, parameters);
    const Result result = next_result();
    const ExecStatusType status = PQresultStatus(result.get());
    if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT)
      throw std::runtime_error("COPY is not supported");
    while (next_result()) {
    }
    require(status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK);
    return rows_of(result.get());
  }

  /// Whether the next user would find it as good as new.
  bool idle() const { return PQtransactionStatus(get()) == PQTRANS_IDLE; }

  /// Closing alone would leave the server working on the query.
  void stop_query() const {
    if (PQtransactionStatus(get()) != PQTRANS_ACTIVE) return;
    const std::unique_ptr<PGcancel, Freeing<PQfreeCancel>> request(PQgetCancel(get()));
    std::array<char, 256> error{};
    if (weft::blocking([&] { return PQcancel(request.get(), error.data(), error.size()); }) == 0) {
      throw std::runtime_error(error.data());
    }
  }

 private:
  using Result = std::unique_ptr<PGresult, Freeing<PQclear>>;

  PGconn* get() const { return connection_.get(); }

  void require(bool success) const {
    if (!success) throw std::runtime_error(PQerrorMessage(get()));
  }

  void send(const std::string& sql, const Parameters& parameters) const {
    std::vector<const char*> values;
    for (const std::string& parameter : parameters) {
      if (parameter.find('\0') != std::string::npos)
        throw std::invalid_argument("a parameter has a NUL byte");
      values.push_back(parameter.c_str());
    }
    const auto count = static_cast<int>(values.size());
    require(PQsendQueryParams(get(), sql.c_str(), count, nullptr, values.data(), nullptr, nullptr, 0) == 1);
    while (const int unsent = PQflush(get())) {
      require(unsent > 0);
      // The server may take no more until what it has sent has been read.
      if (has(weft::wait_fd(PQsocket(get()), weft::Ready::either), weft::Ready::readable)) {
        require(PQconsumeInput(get()) == 1);
      }
    }
  }

  Result next_result() const {
    while (PQisBusy(get()) == 1) {
      weft::wait_fd(PQsocket(get()), weft::Ready::readable);
      require(PQconsumeInput(get()) == 1);
    }
    return Result(PQgetResult(get()));
  }

  static Rows rows_of(const PGresult* result) {
    Rows rows(PQntuples(result), Rows::value_type(PQnfields(result)));
    for (int row = 0; row < PQntuples(result); ++row) {
      for (int column = 0; column < PQnfields(result); ++column) {
        if (PQgetisnull(result, row, column) == 0) rows[row][column] = PQgetvalue(result, row, column);
      }
    }
    return rows;
  }

  std::unique_ptr<PGconn, Freeing<PQfinish>> connection_;
};

/// Any task on any loop may use it.
class Database {
 public:
  Database(const std::string& settings, int connections)
      : pool_(connections, [settings] {
          return weft::with_timeout(std::chrono::seconds(30), [&] { return Connection(settings); });
        }) {}

  /// Waits for a connection and for the answer. Cancelling it stops the query on the server too.
  Rows query(const std::string& sql, const Parameters& parameters = {}) const {
    weft::Lease<Connection> lease = pool_.acquire();
    const auto cleanup = weft::defer([&] {
      if (lease->idle()) return;
      const auto discard = weft::defer([&] { lease.discard(); });
      lease->stop_query();
    });
    return lease->query(sql, parameters);
  }

 private:
  weft::Pool<Connection> pool_;
};
