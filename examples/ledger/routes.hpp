// The accounts over HTTP.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include <weft/http.hpp>

#include "account.hpp"

namespace ledger {

namespace http = weft::http;
using http::Request;
using http::Response;

inline std::int64_t amount_of(const Request& request) {
  const auto amount = request.query<std::int64_t>("amount");
  if (amount < 0) throw http::Error(400, "the amount must not be negative");
  return amount;
}

/// A client that repeats a request with the same Idempotency-Key gets the first result.
inline entities::AskOptions once(const Request& request) {
  return {.request_id = std::string(request.header("Idempotency-Key").value_or(""))};
}

template <class Error>
void answer_with(http::Router& routes, int status) {
  routes.on_error<Error>([status](const Error& error, Request&) { return Response(status, error.what()); });
}

inline http::Router routes_for(const entities::Entities<Account>& accounts) {
  http::Router routes;
  routes.get("/accounts/{id}",
             [accounts](Request& r) { return std::to_string(accounts[r.param("id")].ask(Balance{})); });
  routes.post("/accounts/{id}/deposit", [accounts](Request& r) {
    return std::to_string(accounts[r.param("id")].ask(Deposit{amount_of(r)}, once(r)));
  });
  routes.post("/accounts/{id}/transfer", [accounts](Request& r) {
    return std::to_string(
        accounts[r.param("id")].ask(Transfer{r.query<std::string>("to"), amount_of(r)}, once(r)));
  });
  answer_with<std::invalid_argument>(routes, 400);
  answer_with<entities::Rejected>(routes, 409);
  answer_with<entities::StoreError>(routes, 503);
  return routes;
}

}  // namespace ledger
