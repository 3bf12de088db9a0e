#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <weft/http/static_files.hpp>
#include <weft/io/fs.hpp>
#include <weft/io/gzip.hpp>
#include <weft/runtime.hpp>

#include "system/scratch.hpp"
#include "web/web.hpp"

namespace weft::test {
namespace {

using http::Response;
using http::Router;
using http::TestClient;

/// Serves a folder under /s, with a secret beside it.
void with_site(const http::StaticOptions& options,
               ext::FunctionRef<void(const TestClient&, const std::string&)> body) {
  run({.loops = 1}, [&] {
    const Scratch top;
    const std::string root = top / "public/";
    for (const char* folder : {"docs", "empty", ".git", ".well-known", "private"})
      fs::make_directories(root + folder);
    for (const char* name :
         {"index.html", "docs/index.html", "é ?.CSS", ".env", ".git/config", ".well-known/a", "private/a"}) {
      fs::write(root + name, name);
    }
    fs::write(top / "secret", "secret");
    fs::write(root + "digits.txt", "0123456789");
    const std::array<timespec, 2> times{{{784'111'777, 0}, {784'111'777, 0}}};
    ASSERT_EQ(utimensat(AT_FDCWD, (root + "digits.txt").c_str(), times.data(), 0), 0);
    Router routes;
    routes.use(http::compression()).files("/s", http::StaticFiles(root, options));
    routes.get("/s/private/{*name}", [](http::Request&) { throw http::Error(404, "Not Found"); });
    body(TestClient(routes), root);
  });
}

TEST(StaticFiles, HaveTypesAndIndexes) {
  with_site({}, [](const TestClient& client, const std::string& root) {
    const Response style = client.get("/s/%C3%A9%20%3F.CSS?v=1");
    EXPECT_EQ(shown(style), "200 é ?.CSS");
    EXPECT_EQ(header(style, "Content-Type"), "text/css; charset=utf-8");
    EXPECT_EQ(header(style, "Cache-Control"), "no-cache");
    EXPECT_EQ(header(client.get("/s/.well-known/a"), "Content-Type"), "application/octet-stream");
    EXPECT_EQ(shown(client.get("/s/")), "200 index.html");
    EXPECT_EQ(header(client.get("/s/docs/"), "Content-Type"), "text/html; charset=utf-8");
    EXPECT_EQ(header(client.get("/s/docs?a=b"), "Location"), "./docs/?a=b");
    EXPECT_EQ(header(client.get("/s"), "Location"), "./s/");
    EXPECT_EQ(shown(client.send({"HEAD", "/s/digits.txt"})), "200");
    EXPECT_EQ(client.send({"POST", "/s/digits.txt"}).status(), 405);
    fs::write(root + "nothing", "");
    EXPECT_EQ(shown(client.get("/s/nothing", {{"Range", "bytes=0-"}})), "200");
  });
}

TEST(StaticFiles, NeverLeaveTheirRoot) {
  with_site({}, [](const TestClient& client, const std::string& root) {
    ASSERT_EQ(symlink("../secret", (root + "out").c_str()), 0);
    ASSERT_EQ(symlink((root + "..").c_str(), (root + "up").c_str()), 0);
    ASSERT_EQ(symlink("loop", (root + "loop").c_str()), 0);
    ASSERT_EQ(symlink("docs/../digits.txt", (root + "in").c_str()), 0);
    ASSERT_EQ(mkfifo((root + "fifo").c_str(), 0600), 0);
    EXPECT_EQ(shown(client.get("/s/in")), "200 0123456789");
    const http::StaticFiles files(root);
    http::Router by_name;
    by_name.get("/", [&](http::Request& r) { return files.serve(r, r.query<std::string>("name")); });
    for (const std::string& name : std::vector<std::string>{
             "../secret", "%2e%2e/secret", "..%2fsecret", "..%5csecret", "docs/../../secret",
             root + "../secret", "./private/a", "docs/../private/a"}) {
      EXPECT_EQ(shown(client.get("/s/" + name)), "400 the path has a . or .. segment") << name;
      EXPECT_EQ(shown(TestClient(by_name).get("/?name=" + name)), "404 Not Found") << name;
    }
    for (const std::string& name : std::vector<std::string>{
             "out", "up/secret", "loop", "fifo", ".env", "%2eenv", ".git/config", "empty/", "absent",
             "digits.txt/", "/private/a", "private%2Fa", std::string(5000, 'x')}) {
      EXPECT_EQ(shown(client.get("/s/" + name)), "404 Not Found") << name;
    }
    EXPECT_THROW(http::StaticFiles(root + "absent"), std::system_error);
  });
}

TEST(StaticFiles, TakeOptions) {
  with_site({.index = "", .cache_control = "max-age=60", .dotfiles = true},
            [](const TestClient& client, const std::string&) {
              EXPECT_EQ(header(client.get("/s/.env"), "Cache-Control"), "max-age=60");
              EXPECT_EQ(client.get("/s/../secret").status(), 400);
              for (const char* path : {"/s/", "/s/docs"}) EXPECT_EQ(client.get(path).status(), 404) << path;
            });
}

TEST(StaticFiles, AnswerRanges) {
  with_site({}, [](const TestClient& client, const std::string&) {
    const auto ask = [&](const std::string& range) {
      const Response response = client.get("/s/digits.txt", {{"Range", range}});
      return shown(response) + ' ' + header(response, "Content-Range");
    };
    EXPECT_EQ(ask("bytes=2-4"), "206 234 bytes 2-4/10");
    EXPECT_EQ(ask("bytes=8-"), "206 89 bytes 8-9/10");
    EXPECT_EQ(ask("bytes=-3"), "206 789 bytes 7-9/10");
    EXPECT_EQ(ask("bytes=-30"), "206 0123456789 bytes 0-9/10");
    EXPECT_EQ(ask("Bytes=9-99999999999999999999999"), "206 9 bytes 9-9/10");
    EXPECT_EQ(ask("bytes=4-5, 1-2,,50-"), "206 12345 bytes 1-5/10");
    for (const char* range : {"bytes=10-", "bytes=-0"})
      EXPECT_EQ(ask(range), "416 Range Not Satisfiable bytes */10");
    for (const char* range :
         {"bytes=4-2", "bytes=a-", "bytes=-", "bytes=1", "bytes=1-x", "bytes=", "lines=1-2"}) {
      EXPECT_EQ(ask(range), "200 0123456789 ") << range;
    }
  });
}

TEST(StaticFiles, AnswerConditions) {
  with_site({}, [](const TestClient& client, const std::string& root) {
    const auto status = [&](const http::TestHeaders& headers) {
      return client.get("/s/digits.txt", headers).status();
    };
    const std::string tag = header(client.get("/s/digits.txt"), "ETag");
    const std::string date = header(client.get("/s/digits.txt"), "Last-Modified");
    const std::string earlier = "Sun, 06 Nov 1994 08:49:36 GMT";
    EXPECT_EQ(date, "Sun, 06 Nov 1994 08:49:37 GMT");
    for (const std::string& tags : {tag, "\"a,b\", W/" + tag, std::string("*")})
      EXPECT_EQ(status({{"If-None-Match", tags}}), 304);
    for (const char* same : {date.c_str(), "Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 08:49:37 1994"}) {
      EXPECT_EQ(status({{"If-Modified-Since", same}}), 304) << same;
    }
    EXPECT_EQ(status({{"If-Modified-Since", earlier}}), 200);
    EXPECT_EQ(status({{"If-Modified-Since", "Fri, 01 Jan 2100 00:00:00 GMT"}}), 304);
    EXPECT_EQ(status({{"If-Modified-Since", date}, {"If-None-Match", "\"other\""}}), 200);
    EXPECT_EQ(status({{"If-Match", tag}, {"If-Unmodified-Since", earlier}}), 200);
    EXPECT_EQ(status({{"If-Match", "W/" + tag}}), 412);
    EXPECT_EQ(status({{"If-Unmodified-Since", earlier}}), 412);
    for (const std::string& same : {tag, date})
      EXPECT_EQ(status({{"Range", "bytes=1-"}, {"If-Range", same}}), 206);
    for (const std::string& other : {"W/" + tag, earlier})
      EXPECT_EQ(status({{"Range", "bytes=1-"}, {"If-Range", other}}), 200);
    fs::write(root + "digits.txt", "9876543210");
    EXPECT_EQ(status({{"If-None-Match", tag}}), 200);
  });
}

TEST(StaticFiles, ShowEveryChangeAtOnce) {
  with_site({}, [](const TestClient& client, const std::string& root) {
    const auto twice = [&] {
      return shown(client.get("/s/digits.txt")) + shown(client.get("/s/digits.txt"));
    };
    EXPECT_EQ(twice(), "200 0123456789200 0123456789");
    for (const std::string text : {"aaaaaaaaaa", "bbbbbbbbbb"}) {
      fs::write(root + "digits.txt", text);
      // NOLINTNEXTLINE(performance-inefficient-string-concatenation)
      EXPECT_EQ(twice(), "200 " + text + "200 " + text);
    }
    fs::remove(root + "digits.txt");
    EXPECT_EQ(twice(), "404 Not Found404 Not Found");
  });
}

TEST(StaticFiles, FollowADeployment) {
  with_site({}, [](const TestClient& client, const std::string& root) {
    EXPECT_EQ(shown(client.get("/s/")), "200 index.html");
    const std::string name = root.substr(0, root.size() - 1);
    fs::make_directory(name + "-2");
    fs::write(name + "-2/index.html", "second");
    fs::rename(name, name + "-1");
    ASSERT_EQ(symlink("public-2", name.c_str()), 0);
    sleep_for(1s);
    EXPECT_EQ(shown(client.get("/s/")), "200 second");
    EXPECT_EQ(client.get("/s/digits.txt").status(), 404);
  });
}

TEST(StaticFiles, DoNotFollowTheWorkingDirectory) {
  run({.loops = 1}, [] {
    const Scratch top;
    fs::make_directory(top / "public");
    fs::write(top / "public/a", "public");
    fs::write(top / "a", "secret");
    const int before = open(".", O_PATH | O_CLOEXEC);
    ASSERT_EQ(chdir((top / "public").c_str()), 0);
    const TestClient client(Router().files("/", http::StaticFiles(".")));
    EXPECT_EQ(chdir(".."), 0);
    EXPECT_EQ(shown(client.get("/a")), "200 public");
    EXPECT_EQ(fchdir(before), 0);
    close(before);
  });
}

TEST(StaticFiles, LargeOnesStreamAndCompress) {
  with_site({}, [](const TestClient& client, const std::string& root) {
    std::string text;
    for (int i = 0; i < 100'000; ++i) text += std::to_string(i);
    fs::write(root + "big.js", text);
    const Response plain = client.get("/s/big.js");
    EXPECT_TRUE(plain.body() == text);
    const std::pair<std::string, std::string> accepts{"Accept-Encoding", "gzip"};
    EXPECT_TRUE(client.get("/s/big.js", {accepts, {"Range", "bytes=7-200006"}}).body() ==
                text.substr(7, 200'000));

    const Response packed = client.get("/s/big.js", {accepts});
    EXPECT_TRUE(gunzip(packed.body()) == text);
    const std::string tag = header(packed, "ETag");
    EXPECT_EQ(tag, "W/" + header(plain, "ETag"));
    EXPECT_EQ(header(packed, "Accept-Ranges"), "");
    const Response confirmed = client.get("/s/big.js", {accepts, {"If-None-Match", tag}});
    EXPECT_EQ(shown(confirmed) + header(confirmed, "ETag") + header(confirmed, "Vary"),
              "304" + tag + "Accept-Encoding");
  });
}

}  // namespace
}  // namespace weft::test
