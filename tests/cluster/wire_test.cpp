// What is sent is what arrives, and what was stored can be read.
#include <array>
#include <filesystem>
#include <map>

#include "cluster/book.hpp"
#include "system/scratch.hpp"

namespace orders {
struct Cancel {};
}  // namespace orders

namespace accounts {
namespace {
struct Cancel {};
}  // namespace
}  // namespace accounts

// The messages in `stores/version-1`.
namespace archive {

struct Upload {
  weft::Bytes data;
  std::string name;
  std::optional<std::optional<int>> pages;

  bool operator==(const Upload&) const = default;
};
BOOST_DESCRIBE_STRUCT(Upload, (), (data, name, pages))

struct Label {
  static constexpr std::string_view wire_name = "label.v1";
  std::string text;
};
BOOST_DESCRIBE_STRUCT(Label, (), (text))

struct Seal {};

}  // namespace archive

namespace weft::test {
namespace {

using archive::Upload;

static_assert(cluster::detail::wire_name<orders::Cancel>() == "orders::Cancel");
static_assert(cluster::detail::wire_name<accounts::Cancel>() == "accounts::Cancel");

struct Tag {};

struct Whole : Tag, Note {
  json::Value value;
  int grid[2][3];  // NOLINT(modernize-avoid-c-arrays): it takes an initializer for each item
  std::array<Act, 2> acts;
  std::optional<int> number_or_none;
  std::variant<std::monostate, std::string> either;
  std::chrono::seconds wait;
  std::unique_ptr<Whole> next;
  std::map<std::string, Bytes> parts;
};
BOOST_DESCRIBE_STRUCT(Whole, (Note), (value, grid, acts, number_or_none, either, wait, next, parts))

struct Grown : Whole {
  std::optional<int> added;
  json::Value listed;
};
BOOST_DESCRIBE_STRUCT(Grown, (Whole), (listed))

struct Tagged : Tag {
  std::variant<std::monostate, int> listed;
  int added;
};
BOOST_DESCRIBE_STRUCT(Tagged, (), (listed))

struct Rebased : Note {
  int own;
};
BOOST_DESCRIBE_STRUCT(Rebased, (), (own))

struct Cached {
  [[maybe_unused]] static constexpr bool wire_omits_members = true;
  int id;
  std::string cache;
};
BOOST_DESCRIBE_STRUCT(Cached, (), (id))

struct Outer {
  std::map<int, std::vector<std::optional<std::variant<int, Grown>>>> inner;
};
BOOST_DESCRIBE_STRUCT(Outer, (), (inner))

template <class T>
constexpr bool may_travel = cluster::detail::is_complete<false, T>();
static_assert(may_travel<Whole> && may_travel<Cached> && may_travel<Upload>);
static_assert(!may_travel<Grown> && !may_travel<Tagged> && !may_travel<Rebased> && !may_travel<Outer>);

struct Archivist {
  std::vector<Upload> uploads{};
  Lines notes{};

  Upload handle(const Upload& upload) {
    if (trace.get() != nullptr) notes.push_back(*trace.get());
    return uploads.emplace_back(upload);
  }
  void handle(const archive::Label& label) { notes.push_back(label.text); }
  void handle(archive::Seal) { notes.emplace_back("sealed"); }
  std::pair<std::vector<Upload>, Lines> handle(Notes) const { return {uploads, notes}; }
  std::string handle(orders::Cancel) const { return "order"; }
  std::string handle(accounts::Cancel) const { return "account"; }
  std::string handle(const Act&) const { return "caf\xE9"; }
};

TEST(ClusterWire, AValueArrivesEqualOrItsSenderGetsAnError) {
  on_loops([] {
    const Scratch folder;
    const Pair net(30s, {"-js", "-sd", folder.path()});
    const DeadLetters dead;
    const auto actor = spawn_actor<Archivist>();
    const Exposure exposure = net.there.expose<Upload, Act>("archive", actor);
    const auto remote = net.here.remote<Archivist>("archive");
    const Upload binary{Bytes("\x1F\x8B\x08\xFF"), "a", std::make_optional(std::optional<int>())};
    const Upload zeros{Bytes(std::string(500'000, '\0')), "b", std::nullopt};
    EXPECT_TRUE(remote.ask(binary) == binary);
    EXPECT_TRUE(remote.ask(zeros) == zeros);

    net.here.durable<Archivist>("archive").send(binary);
    const Exposure consumer = net.there.consume<Upload>("archive", actor);
    eventually([&] { return actor.ask(Notes{}).first == std::vector{binary, zeros, binary}; });

    const Exposure published = net.there.publish("chunks", flow::from(std::vector{binary.data}));
    net.here.subscribe<Bytes>("chunks").for_each(
        [&](const Bytes& chunk) { EXPECT_TRUE(chunk == binary.data); });

    const Upload latin{{}, "caf\xE9", {}};
    EXPECT_THROW(remote.send(latin), json::WriteError);
    EXPECT_THROW(trace.with("\xFF", [&] { remote.send(binary); }), json::WriteError);
    EXPECT_PRED2(contains, thrown_by([&] { remote.ask(Act{}); }), "not UTF-8");
    const Recipient<Upload> proxy = remote;
    proxy.send(latin);
    EXPECT_THROW(proxy.ask(latin), json::WriteError);
    ASSERT_EQ(dead.lines().size(), 1);
    EXPECT_PRED2(contains, dead.lines()[0], "name: the string is not UTF-8");
  });
}

TEST(ClusterWire, ATypeIsKnownByItsNamespacesToo) {
  on_loops([] {
    const Pair net;
    const auto actor = spawn_actor<Archivist>();
    const Exposure one = net.there.expose<accounts::Cancel>("one", actor);
    const Exposure both = net.there.expose<accounts::Cancel, orders::Cancel>("both", actor);
    EXPECT_EQ(cause_of([&] { net.here.remote<Archivist>("one").ask(orders::Cancel{}); }),
              Cause::unknown_type);
    EXPECT_EQ(net.here.remote<Archivist>("both").ask(orders::Cancel{}), "order");
    EXPECT_EQ(net.here.remote<Archivist>("both").ask(accounts::Cancel{}), "account");

    const Peer peer(net.broker);
    const auto call = [&](const std::string& name, const std::string& head) {
      peer.publish("weft.v1.call." + name, "peer.1", head);
      return peer.next().payload;
    };
    EXPECT_PRED2(contains, call("one", R"({"type":"Cancel"})"), R"("account")");
    EXPECT_PRED2(contains, call("both", R"({"type":"Cancel"})"), "several types");
    EXPECT_PRED2(contains, call("one", R"({"type":"Cancel","version":2})"), "unknown_type");
    EXPECT_PRED2(contains, call("one", R"({"type":"accounts::Cancel","version":3})"), "version 3");
  });
}

// The store is what nats-server 2.9.10 kept of a mailbox that a node of version 1 had made and sent to.
TEST(ClusterWire, ReadsTheDurableMessagesOfVersion1) {
  const Scratch folder;
  const std::filesystem::path streams = std::filesystem::path(folder.path()) / "jetstream/$G/streams";
  std::filesystem::create_directories(streams);
  std::filesystem::copy(WEFT_STORES "/version-1", streams / "weft~~archive",
                        std::filesystem::copy_options::recursive);
  on_loops([&] {
    const Pair net(5s, {"-js", "-sd", folder.path()});
    const Peer peer(net.broker);
    EXPECT_EQ(stored(peer, "weft~~archive"), 4);
    const Upload added{Bytes("\xFF"), "new", 1};
    net.here.durable<Archivist>("archive").send(added);

    const auto actor = spawn_actor<Archivist>();
    const Exposure consumer = net.there.consume<Upload, archive::Label, archive::Seal>("archive", actor);
    eventually([&] { return stored(peer, "weft~~archive") == 0; });
    const auto [uploads, notes] = actor.ask(Notes{});
    const std::vector<Upload> expected{{Bytes("aGVsbG8="), "looks like base64", 3},
                                       {Bytes(std::string("café\n\0!", 8)), "text", std::nullopt},
                                       added};
    EXPECT_TRUE(uploads == expected);
    EXPECT_EQ(notes, (Lines{"t1", "done", "sealed"}));
  });
}

}  // namespace
}  // namespace weft::test
