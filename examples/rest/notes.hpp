// Notes in PostgreSQL. This part knows nothing of HTTP.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <weft/postgres.hpp>

struct Draft {
  std::string title;
  std::optional<bool> done;
};
BOOST_DESCRIBE_STRUCT(Draft, (), (title, done))

struct Note {
  int id = 0;
  std::string title;
  bool done = false;
};
BOOST_DESCRIBE_STRUCT(Note, (), (id, title, done))

struct Search {
  std::optional<bool> done;
  int after = 0;
  std::uint8_t limit = 20;
};
BOOST_DESCRIBE_STRUCT(Search, (), (done, after, limit))

struct NoSuchNote : std::runtime_error {
  explicit NoSuchNote(int id) : runtime_error("there is no note " + std::to_string(id)) {}
};

/// The notes of one user.
struct Notes {
  static void create_table(const weft::postgres::Database& database) {
    database.query(
        "create table if not exists notes (owner text, id serial, title text not null, "
        "done bool not null, primary key (owner, id))");
  }

  Note add(const Draft& draft) const {
    const char* const sql = "insert into notes (owner, title, done) values ($1, $2, $3) returning *";
    return database.query(sql, owner, draft.title, draft.done.value_or(false)).one<Note>();
  }

  Note get(int id) const {
    return found(id, database.query("select * from notes where owner = $1 and id = $2", owner, id));
  }

  Note replace(int id, const Draft& draft) const {
    const char* const sql = "update notes set title = $3, done = $4 where owner = $1 and id = $2 returning *";
    return found(id, database.query(sql, owner, id, draft.title, draft.done.value_or(false)));
  }

  void remove(int id) const {
    found(id, database.query("delete from notes where owner = $1 and id = $2 returning *", owner, id));
  }

  std::vector<Note> find(const Search& search) const {
    const char* const sql =
        "select * from notes where owner = $1 and id > $2 and done = coalesce($3, done) order by id limit $4";
    return database.query(sql, owner, search.after, search.done, search.limit).all<Note>();
  }

  static Note found(int id, const weft::postgres::Result& result) {
    return result.empty() ? throw NoSuchNote(id) : result.one<Note>();
  }

  const weft::postgres::Executor& database;
  std::string_view owner;
};
