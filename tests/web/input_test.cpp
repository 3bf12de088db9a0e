#include <random>

#include "web/web.hpp"

namespace weft::test {
namespace {
struct Even {
  int number = 0;
};
}  // namespace
}  // namespace weft::test

template <>
struct weft::json::Convert<weft::test::Even> {
  static int to(const test::Even& even) { return even.number; }
  static test::Even from(int number) {
    if (number % 2 != 0) throw std::invalid_argument("it is odd");
    return {number};
  }
};

namespace weft::test {
namespace {

using http::Request;
using http::Response;
using http::Router;
using http::TestClient;

BOOST_DEFINE_ENUM_CLASS(Order, up, down)

struct Search {
  std::string text;
  std::uint8_t size = 20;
  std::optional<double> near;
  std::vector<int> id;
  std::optional<Order> order;
  bool all = false;
};
BOOST_DESCRIBE_STRUCT(Search, (), (text, size, near, id, order, all))

struct Place {
  std::string city;
  int zip = 0;
};
BOOST_DESCRIBE_STRUCT(Place, (), (city, zip))

struct Post {
  std::string title;
  std::vector<http::UploadedFile> photo;
};
BOOST_DESCRIBE_STRUCT(Post, (), (title, photo))

Response post(const TestClient& client, const std::string& type, const std::string& body) {
  return client.send({"POST", "/", {{"Content-Type", type}}, body});
}

TEST(Input, PathParametersAreTyped) {
  Router routes;
  routes.get("/{zip}/{city}", [](Request& r) { return r.params<Place>(); });
  routes.get("/{n}", [](Request& r) { return std::to_string(r.param<Even>("n").number); });
  with_client(routes, [](const TestClient& client) {
    EXPECT_EQ(shown(client.get("/75/K%C3%B6ln")), R"(200 {"city":"Köln","zip":75})");
    EXPECT_EQ(shown(client.get("/7x/a")), "400 path parameter \"zip\" must be an integer");
    EXPECT_EQ(shown(client.get("/7/%FF")), "400 path parameter \"city\" is not UTF-8");
    EXPECT_EQ(shown(client.get("/-4")), "200 -4");
    EXPECT_EQ(shown(client.get("/3")), "400 path parameter \"n\" is not valid: it is odd");
  });
}

TEST(Input, QueriesAndFormsFillAStructAlike) {
  Router routes;
  routes.get("/", [](Request& r) { return r.query<Search>(); });
  routes.post("/", [](Request& r) { return r.form().as<Search>(); });
  with_client(routes, [](const TestClient& client) {
    for (const auto& [fields, expected] : std::vector<std::pair<std::string, std::string>>{
             {"text=a+b%26%&size=%2B7&near=1e2&id=1&id%5B%5D=2&id=&order=down&all=on&other",
              R"({"text":"a b&%","size":7,"near":100,"id":[1,2],"order":"down","all":true})"},
             {"&&text&size=+1+&size=2&near=&order=",
              R"({"text":"","size":1,"near":null,"id":[],"order":null,"all":false})"},
             {"size=1", "\"text\" is missing"},
             {"text=&size=", "\"size\" is missing"},
             {"text=&size=256", "\"size\" must be from 0 to 255"},
             {"text=&size=-1", "\"size\" must be from 0 to 255"},
             {"text=&size=1.5", "\"size\" must be an integer"},
             {"text=&size=1&near=nan", "\"near\" must be a number"},
             {"text=&size=1&id=1&id=x", "\"id\" must be an integer"},
             {"text=&size=1&order=left", "\"order\" must be one of up, down"},
             {"text=&size=1&all=maybe", "\"all\" must be true or false"}}) {
      const bool is_good = expected.starts_with('{');
      const std::string good =
          is_good ? "200 " + std::string(json::write(json::parse<Search>(expected))) : "";
      EXPECT_EQ(shown(client.get("/?" + fields)), is_good ? good : "400 query parameter " + expected);
      EXPECT_EQ(shown(post(client, "Application/X-WWW-Form-Urlencoded; charset=UTF-8", fields + "\r\n")),
                is_good ? good : "400 form field " + expected);
    }
  });
}

TEST(Input, DefaultsStandInForWhatIsAbsent) {
  Router routes;
  routes.get("/", [](Request& r) {
    return r.query("sort", "name") + std::to_string(r.query("page", 1)) + ' ' +
           std::to_string(r.query<Search>({.allow_missing = true}).size);
  });
  with_client(routes, [](const TestClient& client) {
    EXPECT_EQ(shown(client.get("/?page=")), "200 name1 20");
    EXPECT_EQ(shown(client.get("/?sort=age&page=3&size=5")), "200 age3 5");
    EXPECT_EQ(shown(client.get("/?page=x")), "400 query parameter \"page\" must be an integer");
  });
}

TEST(Input, JsonNamesTheFieldAndNeedsItsType) {
  Router routes;
  routes.post("/", [](Request& r) { return r.json<std::vector<Place>>(); });
  with_client(routes, [](const TestClient& client) {
    const std::string good = R"([{"city":"Oslo","zip":1}])";
    EXPECT_EQ(shown(post(client, "application/json;charset=utf-8", "\xEF\xBB\xBF" + good + "\r\n")),
              "200 " + good);
    EXPECT_EQ(shown(post(client, "application/merge-patch+json", "[]")), "200 []");
    const std::string refusal = shown(post(client, "application/json", R"([{"city":"Oslo","zip":"1"}])"));
    EXPECT_TRUE(refusal.starts_with("400 JSON body: ") && contains(refusal, "[0].zip")) << refusal;
    EXPECT_EQ(post(client, "application/json", "").status(), 400);
    EXPECT_EQ(shown(post(client, "text/plain", good)), "415 Content-Type must be application/json");
    EXPECT_EQ(client.send_json("POST", "/", json::Array{}, {{"Content-Encoding", "br"}}).status(), 415);
  });
}

std::string part(const std::string& parameters, const std::string& content) {
  return "--b\r\nContent-Disposition: form-data; " + parameters + "\r\n\r\n" + content + "\r\n";
}

const std::string multipart = "multipart/form-data; boundary=b";

Router listing_routes() {
  return Router().post("/", [](Request& r) {
    std::string text;
    for (const http::FormField& field : r.form({.max_fields = 4})) {
      text += field.name + '(' + field.filename.value_or("-") + ")=" + std::string(field.value) + ';';
    }
    return text;
  });
}

TEST(Multipart, FillsAStructWithFiles) {
  Router routes;
  routes.post("/", [](Request& r) {
    auto [text, photos] = r.form().as<Post>();
    for (const auto& photo : photos) {
      text += ' ' + photo.filename + ' ' + photo.content_type + ' ' + std::to_string(photo.content.size());
    }
    return text;
  });
  with_client(routes, [](const TestClient& client) {
    const std::string title = part("name=\"title\"", "Été");
    const std::string photo =
        part("name=\"photo\"; filename=\"a.png\"\r\ncontent-type: image/png", std::string(99'999, '\0'));
    const std::string none = part(R"(name="photo"; filename="")", "");
    EXPECT_EQ(shown(post(client, multipart, title + photo + none + "--b--\r\n")),
              "200 Été a.png image/png 99999");
    EXPECT_EQ(shown(post(client, multipart, title + part("name=photo", "a.png") + "--b--")),
              "400 form field \"photo\" must be a file, sent as multipart/form-data");
    EXPECT_EQ(post(client, "text/plain", "title=a").status(), 415);
  });
}

TEST(Multipart, ReadsNamesAsClientsWriteThem) {
  with_client(listing_routes(), [](const TestClient& client) {
    for (const auto& [parameters, expected] : std::vector<std::pair<std::string, std::string>>{
             {R"(name="a%22b"; filename="1%0A; name=c 100%25.txt")", "a\"b(1\n; name=c 100%25.txt)"},
             {R"(filename="say \"hi\".txt"; NAME=a)", "a(say \"hi\".txt)"},
             {R"(name="a\"; filename="C:\new\x.txt")", "a\\(x.txt)"},
             {R"(name="a"; filename="../../x")", "a(x)"},
             {R"(name=a; filename="=?utf-8?B?w6kr?="; filename*=utf-8''%C3%A9+)", "a(é+)"},
             {R"(name=a; filename*=UTF-8'en'..%2Fx)", "a(x)"},
             {R"(name=a; filename*=koi8-r''%C1; filename=x)", "a(x)"},
             {R"(name="a"; filename="..")", "a()"}}) {
      EXPECT_EQ(shown(post(client, multipart, part(parameters, "v") + "--b--")), "200 " + expected + "=v;");
    }
  });
}

TEST(Multipart, FindsOnlyWholeDelimiters) {
  with_client(listing_routes(), [](const TestClient& client) {
    const std::string content = "--bb\r\n--bc\r\n--b--x\n--b\r\n";
    const std::string body =
        "preamble\r\n" + part("name=a", content) + part("name=e", "") + "--b-- \r\nepilogue";
    EXPECT_EQ(shown(post(client, "multipart/form-data;charset=utf-8; Boundary=\"b\"", body)),
              "200 a(-)=" + content + ";e(-)=;");
    EXPECT_EQ(shown(post(client, multipart, "--b--\r\n")), "200");
    EXPECT_EQ(shown(post(client, multipart, part("x=y", "") + "--b--")),
              "400 the multipart form has a part with no name");
    EXPECT_TRUE(contains(shown(post(client, "multipart/form-data", body)),
                         "400 the multipart form has no valid boundary"));
    EXPECT_EQ(shown(post(client, "application/x-www-form-urlencoded", "a&b&c&d&e")),
              "413 the form has more than 4 fields");
  });
}

TEST(Multipart, ReadsABodyFromAnEditor) {
  with_client(listing_routes(), [](const TestClient& client) {
    std::string body = part("name=a", "one\ntwo") + part("name=e", "") + "--b--\r\n";
    std::erase(body, '\r');
    for (const char* start : {"", "\n", "\xEF\xBB\xBF"})
      EXPECT_EQ(shown(post(client, multipart, start + body)), "200 a(-)=one\ntwo;e(-)=;");
  });
}

TEST(Multipart, ADamagedBodyIsRefusedOrReadButNeverAFault) {
  with_client(listing_routes(), [](const TestClient& client) {
    const std::string body = part(R"(name="a"; filename="b\"c")", "one") + part("name=d", "two") + "--b--";
    for (std::size_t size = 0; size < body.size(); ++size) {
      EXPECT_EQ(post(client, multipart, body.substr(0, size)).status(), 400) << size;
    }
    std::mt19937 random(2);
    for (int i = 0; i < 2000; ++i) {
      std::string damaged = body;
      for (int edits = 0; edits < 3; ++edits) {
        const std::size_t at = random() % damaged.size();
        damaged.replace(at, random() % 3, 1, "\r\n-\"\\;=%b"[random() % 9]);
      }
      const int status = post(client, multipart, damaged).status();
      ASSERT_TRUE(status == 200 || status == 400) << damaged;
    }
  });
}

TEST(Cookies, AreSafeByDefaultAndComeBackAsTheyWereSet) {
  const std::string value = "a b;\"é\"\r\n%41+=";
  const std::string line = header(Response().set_cookie("id", value), "Set-Cookie");
  EXPECT_EQ(line, "id=a%20b%3B%22%C3%A9%22%0D%0A%2541+=; Path=/; Secure; HttpOnly; SameSite=Lax");
  with_client(
      Router().get("/", [](Request& r) { return r.cookie("id").value_or("none"); }),
      [&](const TestClient& client) {
        EXPECT_EQ(
            client.get("/", {{"Cookie", "xid=1;id; " + line.substr(0, line.find(';')) + "; id=2"}}).body(),
            value);
        EXPECT_EQ(client.get("/", {{"Cookie", "a=1"}, {"cookie", "id=\"quoted\""}}).body(), "quoted");
        EXPECT_EQ(client.get("/", {{"Cookie", "ID=1"}}).body(), "none");
      });
}

TEST(Cookies, TakeOptionsAndRefuseWhatBrowsersWouldDrop) {
  const http::CookieOptions options{24h, "/a;b", "example.com", false, false, http::SameSite::strict};
  EXPECT_EQ(header(Response().set_cookie("a", "1", options).clear_cookie("b"), "Set-Cookie"),
            "a=1; Path=/a%3Bb; Domain=example.com; Max-Age=86400; SameSite=Strict|"
            "b=; Path=/; Max-Age=0; Secure; HttpOnly; SameSite=Lax");
  Response response;
  EXPECT_THROW(response.set_cookie("a;b", ""), std::invalid_argument);
  EXPECT_THROW(response.set_cookie("a", std::string(4096, 'x')), std::invalid_argument);
  EXPECT_THROW(response.set_cookie("a", "", {.domain = "a; Secure"}), std::invalid_argument);
  EXPECT_THROW(response.set_cookie("a", "", {.secure = false, .same_site = http::SameSite::none}),
               std::invalid_argument);
  EXPECT_THROW(response.set_cookie("__Host-a", "", {.path = "/a"}), std::invalid_argument);
}

}  // namespace
}  // namespace weft::test
