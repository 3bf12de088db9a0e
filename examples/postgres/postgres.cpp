// Accounts in PostgreSQL, on a server that the example starts for itself.
#include <iostream>

#include <weft/postgres.hpp>
#include <weft/runtime.hpp>

#include "../servers/servers.hpp"

namespace {

namespace postgres = weft::postgres;

struct Account {
  int id = 0;
  std::string owner;
  std::optional<std::string> email;
  long balance = 0;
};
BOOST_DESCRIBE_STRUCT(Account, (), (id, owner, email, balance))

void open_accounts(const postgres::Database& database) {
  postgres::Pipeline inserts;
  for (const char* owner : {"Ada", "O'Brien"}) inserts.add("insert into accounts (owner) values ($1)", owner);
  database.run(inserts);
}

long transfer(const postgres::Database& database, int from, int to, long amount) {
  return database.transaction([&](const postgres::Transaction& transaction) {
    transaction.query("update accounts set balance = balance + $1 where id = $2", amount, to);
    return transaction
        .query("update accounts set balance = balance - $1 where id = $2 returning balance", amount, from)
        .one<long>();
  });
}

void show(const std::string& url) {
  const postgres::Database database(url);
  database.query(
      "create table accounts (id serial, owner text not null, email text, "
      "balance int8 default 100 check (balance >= 0))");
  open_accounts(database);

  const auto account = database.query("select * from accounts where owner = $1", "O'Brien").one<Account>();
  std::cout << account.owner << " keeps " << transfer(database, account.id, 1, 30) << '\n';

  try {
    transfer(database, account.id, 1, 500);
  } catch (const postgres::Error& error) {
    if (error.sqlstate != "23514") throw;
    std::cout << "refused by " << error.constraint << '\n';
  }

  for (const Account& rich : database.stream<Account>("select * from accounts where balance > $1", 100))
    std::cout << rich.owner << " has " << rich.balance << '\n';

  const auto catch_up = [&] { database.query("select pg_notify('accounts', 'look again')"); };
  for (const postgres::Notification& change : database.listen({"accounts"}, catch_up).take(1))
    std::cout << change.channel << ": " << change.payload << '\n';
}

}  // namespace

int main() {
  weft::run([] { show(PostgresServer().url()); });
}
