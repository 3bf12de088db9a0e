#include <cmath>
#include <limits>

#include "rig.hpp"

namespace weft::test {
namespace {

using std::chrono::microseconds;
using std::chrono::sys_days;
using std::chrono::sys_time;
template <class T>
using Limits = std::numeric_limits<T>;

template <class T>
T through(const Database& database, const std::string& type, const T& value) {
  return database.query("select $1::" + type, value).template one<T>();
}

template <class T>
void expect_equal(const Database& database, const std::string& type, const std::vector<T>& values) {
  for (const T& value : values) EXPECT_TRUE(through(database, type, value) == value) << type;
  std::vector<std::optional<T>> array(values.begin(), values.end());
  array.emplace_back();
  EXPECT_TRUE(through(database, type + "[]", array) == array) << type;
  EXPECT_TRUE(through(database, type + "[]", std::vector<T>()).empty()) << type;
}

TEST(PostgresValues, ComeBackEqualWhateverTheServersDefaults) {
  with_database({}, [](const Database&) {
    const Database database(
        url() +
        "?client_encoding=latin1&options=-c%20datestyle%3Dgerman%20-c%20extra_float_digits%3D-5"
        "%20-c%20timezone%3DAsia/Kolkata%20-c%20bytea_output%3Descape");
    expect_equal<bool>(database, "bool", {true, false});
    expect_equal<std::int64_t>(database, "int8",
                               {0, Limits<std::int64_t>::min(), Limits<std::int64_t>::max()});
    expect_equal<std::uint64_t>(database, "numeric", {Limits<std::uint64_t>::max()});
    expect_equal<double>(database, "float8",
                         {0.1, 1.0 / 3, 5e-324, Limits<double>::max(), -Limits<double>::infinity()});
    expect_equal<double>(database, "numeric", {19.99, 1e300, 1.0 / 3});
    expect_equal<double>(database, "float4", {0.1, 16777216});
    expect_equal<std::string>(database, "text", {"", "NULL", "'; drop table t; --", "a\\b\"{,} \n", "é😀"});
    std::string all_bytes = "\\x41";
    for (int byte = 0; byte < 256; ++byte) all_bytes += static_cast<char>(byte);
    expect_equal<Bytes>(database, "bytea", {Bytes(), Bytes(all_bytes)});
    EXPECT_EQ(through(database, "bytea", all_bytes), all_bytes);
    database.query("create domain blob as bytea");
    EXPECT_EQ(through(database, "blob", Bytes(all_bytes)), all_bytes);
    const std::vector<sys_days> days{2024y / 2 / 29, 1850y / 1 / 1, std::chrono::year(-43) / 3 / 15,
                                     12345y / 6 / 7};
    expect_equal(database, "date", days);
    std::vector<sys_time<microseconds>> times;
    for (const sys_days day : days) times.insert(times.end(), {day + 13h + 20ms, day - 1us});
    expect_equal(database, "timestamptz", times);
    expect_equal(database, "timestamp", times);
    EXPECT_TRUE(std::isnan(through(database, "float8", std::nan(""))));
    EXPECT_TRUE(std::signbit(through(database, "float8", -0.0)));
    EXPECT_EQ(through(database, "int", std::optional<int>()), std::nullopt);
    EXPECT_EQ(database.query("select length($1)", "é😀").one<int>(), 2);
    const std::string large(4'000'000, '\'');
    EXPECT_TRUE(through(database, "text", large) == large);
  });
}

TEST(PostgresValues, WhatWouldChangeIsRefused) {
  with_database({}, [](const Database& database) {
    const auto sending = [&](const std::string& type, const auto& value) {
      return sqlstate_of([&] { database.query("select $1::" + type, value); });
    };
    const sys_days day = 2024y / 1 / 1;
    EXPECT_EQ(sending("int2", 40'000), "22003");
    EXPECT_EQ(sending("int8", Limits<std::uint64_t>::max()), "22003");
    EXPECT_EQ(sending("int", 1.5), "22P02");
    EXPECT_EQ(sending("float4", 1.0 / 3), "22023");
    EXPECT_EQ(sending("float4[]", std::vector{1.0, 1.0 / 3}), "22023");
    EXPECT_EQ(sending("float8", (std::int64_t{1} << 53) + 1), "22023");
    EXPECT_EQ(sending("text", std::string("a\0b", 3)), "22023");
    EXPECT_EQ(sending("text", "\xff"), "22021");
    EXPECT_EQ(sending("bytea", 7), "22023");
    EXPECT_EQ(sending("bytea[]", std::vector{"\\x41"}), "22023");
    EXPECT_EQ(sending("text[]", std::vector{Bytes("a")}), "22023");
    EXPECT_EQ(sending("timestamptz", day + 1ns), "22008");
    EXPECT_EQ(sending("date", day + 1s), "22023");
    EXPECT_EQ(sqlstate_of([&] { database.query("select $1::int, $2::int", 1); }), "42P02");
    EXPECT_THROW(database.query(std::string("select 1\0 + 1", 13)), std::invalid_argument);

    const auto reading = [&]<class T>(const std::string& value, const T&) {
      return sqlstate_of([&] { database.query("select " + value).one<T>(); });
    };
    EXPECT_EQ(reading("null::int", 0), "22004");
    EXPECT_EQ(reading("array[1, null]", std::vector<int>()), "22004");
    EXPECT_EQ(reading("2147483648", 0), "22003");
    EXPECT_EQ(reading("-1", 0U), "22003");
    EXPECT_EQ(reading("1.5", 0), "22003");
    EXPECT_EQ(reading("9007199254740993", 0.0), "22003");
    EXPECT_EQ(reading("1e300::float8", 0.0F), "22003");
    EXPECT_EQ(reading("2", false), "22018");
    EXPECT_EQ(reading("'infinity'::timestamptz", day + 1us), "22007");
    EXPECT_EQ(reading("'3000-01-01'::timestamptz", day + 1ns), "22008");
    EXPECT_EQ(reading("'2000-01-01 00:00:00.5'::timestamptz", day + 1s), "22008");
    EXPECT_EQ(reading("array[[1], [2]]", std::vector<int>()), "2202E");
    EXPECT_EQ(reading("'[0:0]={1}'::int[]", std::vector<int>()), "2202E");
    EXPECT_EQ(reading("1, 2", 0), "42804");
    EXPECT_EQ(reading("1 where false", 0), "P0002");
    EXPECT_EQ(reading("generate_series(1, 2)", 0), "P0003");
  });
}

struct Person {
  int id = 0;
  std::optional<std::string> nickName;
  bool operator==(const Person&) const = default;
};
BOOST_DESCRIBE_STRUCT(Person, (), (id, nickName))

TEST(PostgresValues, RowsFillStructsByName) {
  with_database({}, [](const Database& database) {
    const auto result =
        database.query(R"(select * from (values ('a', 0, 1), (null, 0, 2)) t("nickName", x, id))");
    EXPECT_EQ(result.all<Person>(), (std::vector<Person>{{1, "a"}, {2, std::nullopt}}));
    EXPECT_EQ(result.affected(), 2U);
    EXPECT_EQ(result.get<int>(1, result.column("id")), 2);
    EXPECT_THROW(result.get<int>(2, 0), std::out_of_range);
    EXPECT_EQ((database.query("select 1, 'b'").one<std::pair<int, std::string>>().second), "b");
    EXPECT_EQ(database.query("select 1 where false").optional<int>(), std::nullopt);
    const auto reading = [&](const char* sql) {
      return thrown_by([&] { database.query(sql).all<Person>(); });
    };
    EXPECT_PRED2(contains, reading("select 1 id where false"), "no column called nickName");
    EXPECT_PRED2(contains, reading("select 1 id, 2 id"), "two columns called id");
    EXPECT_PRED2(contains, reading(R"(select null id, '' "nickName")"), "column id: it is NULL");
  });
}

TEST(PostgresStatements, SurviveChangesOfTheSchema) {
  with_database({.connections = 1}, [](const Database& database) {
    database.query("create table t (a int)");
    const auto use = [](const postgres::Executor& on, const auto& value) {
      on.query("insert into t (a) values ($1)", value);
      return on.query("select * from t where a = $1", value);
    };
    for (int i = 0; i < 3; ++i) use(database, i);
    EXPECT_EQ(database.query("select count(*) from pg_prepared_statements").one<int>(), 2);
    database.query("alter table t add b int");
    EXPECT_EQ(use(database, 3).columns(), 2U);
    database.query("alter table t alter a type int8");
    EXPECT_EQ(use(database, std::int64_t{1} << 40).size(), 1U);
    database.query("alter table t alter a type text");
    EXPECT_EQ(use(database, "x").size(), 1U);
    database.query("alter table t add c int");
    EXPECT_EQ(database.transaction([&](const Transaction& open) { return use(open, "y"); }).columns(), 3U);
    database.query("deallocate all");
    EXPECT_EQ(use(database, "z").size(), 1U);
    EXPECT_EQ(database.query("select count(*) from t").one<int>(), 8);
  });
}

TEST(PostgresStatements, OnlySoManyStayPrepared) {
  with_database({.connections = 1, .prepared_statements = 8}, [](const Database& database) {
    for (int i = 0; i < 100; ++i)
      EXPECT_EQ(database.query("select " + std::to_string(i / 2)).one<int>(), i / 2);
    const int prepared = database.query("select count(*) from pg_prepared_statements").one<int>();
    EXPECT_GT(prepared, 0);
    EXPECT_LE(prepared, 8);
  });
}

TEST(PostgresStatements, APipelineTakesEffectWholeOrNotAtAll) {
  with_database({}, [](const Database& database) {
    database.query("create table t (a int constraint once unique)");
    postgres::Pipeline inserts;
    for (int i = 0; i < 2000; ++i)
      inserts.add("insert into t values ($1) returning a, $2::text", i, std::string(2000, 'x'));
    EXPECT_EQ(database.run(inserts).at(1999).get<int>(0, 0), 1999);
    try {
      database.run(postgres::Pipeline()
                       .add("insert into t values (-1)")
                       .add("insert into t values (7)")
                       .add("select 1"));
      ADD_FAILURE();
    } catch (const postgres::Error& error) {
      EXPECT_EQ(error.sqlstate + error.constraint + error.detail, "23505onceKey (a)=(7) already exists.");
      EXPECT_FALSE(error.outcome_unknown);
    }
    EXPECT_EQ(database.query("select count(*) from t").one<int>(), 2000);
    EXPECT_TRUE(database.run({}).empty());
    EXPECT_TRUE(database.query("").empty());
    EXPECT_EQ(sqlstate_of([&] { database.query("vacuum t"); }), "none");
    EXPECT_EQ(sqlstate_of([&] { database.query("select 1; select 2"); }), "42601");
    EXPECT_EQ(sqlstate_of([&] { database.query("copy t from stdin"); }), "0A000");
  });
}

}  // namespace
}  // namespace weft::test
