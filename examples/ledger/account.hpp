// An account, which knows nothing of HTTP or of where it runs.
#pragma once

#include <cstdint>
#include <limits>
#include <stdexcept>
#include <string>
#include <variant>

#include <weft/entities.hpp>

namespace ledger {

namespace entities = weft::entities;

struct Deposit {
  std::int64_t amount = 0;
};
BOOST_DESCRIBE_STRUCT(Deposit, (), (amount))

struct Transfer {
  std::string to;
  std::int64_t amount = 0;
};
BOOST_DESCRIBE_STRUCT(Transfer, (), (to, amount))

/// The second half of a transfer.
struct Credit {
  std::string from;
  std::int64_t amount = 0;
};
BOOST_DESCRIBE_STRUCT(Credit, (), (from, amount))

struct Balance {};

struct Changed {
  std::int64_t amount = 0;
  std::string other{};  ///< The other account of a transfer.
};
BOOST_DESCRIBE_STRUCT(Changed, (), (amount, other))

struct Account {
  using Events = std::variant<Changed>;
  std::int64_t state = 0;

  void apply(const Changed& changed) { state += changed.amount; }

  std::int64_t handle(const Transfer& transfer) {
    if (transfer.amount > state) throw entities::Rejected("the account is short of money");
    entities::persist(this, Changed{-transfer.amount, transfer.to});
    entities::all<Account>()[transfer.to].send(Credit{entities::key(), transfer.amount});
    return state;
  }

  void handle(const Credit& credit) {
    // Any exception but `Rejected` has a message from another entity tried again later, so the money is not
    // lost.
    if (!has_room_for(credit.amount)) throw std::overflow_error("the account has no room for a transfer");
    entities::persist(this, Changed{credit.amount, credit.from});
  }

  std::int64_t handle(Deposit deposit) {
    if (!has_room_for(deposit.amount)) throw entities::Rejected("the account cannot hold that much");
    entities::persist(this, Changed{deposit.amount});
    return state;
  }

  std::int64_t handle(Balance) const { return state; }

  bool has_room_for(std::int64_t amount) const {
    return amount <= std::numeric_limits<std::int64_t>::max() - state;
  }
};

}  // namespace ledger
