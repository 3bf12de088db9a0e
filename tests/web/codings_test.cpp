// The compression filter's choice among zstd, brotli and gzip.
#include <weft/flow.hpp>

#include "web/web.hpp"

namespace weft::test {
namespace {

const std::string page(5000, 'x');

/// The coding that a client gets, after a check that the body is in it.
std::string coding_for(const char* accepted, const http::CompressionOptions& options = {}) {
  http::Router routes;
  routes.use(http::compression(options));
  routes.get("/whole", [](http::Request&) { return page + page; });
  routes.get("/stream", [](http::Request&) { return flow::of(page, page); });
  std::string coding;
  with_client(routes, [&](const http::TestClient& client) {
    for (const char* path : {"/whole", "/stream"}) {
      const http::Response response = client.get(path, {{"Accept-Encoding", accepted}});
      coding = header(response, "Content-Encoding");
      const Compression format = coding == "zstd" ? Compression::zstd
                                 : coding == "br" ? Compression::brotli
                                                  : Compression::gzip;
      EXPECT_TRUE((coding.empty() ? response.body() : decompress(format, response.body())).view() ==
                  page + page);
    }
  });
  return coding;
}

TEST(Codings, FollowTheClientsWeightsAndThenTheServersOrder) {
  EXPECT_EQ(coding_for("gzip, deflate, br, zstd"), "zstd");
  EXPECT_EQ(coding_for("gzip, deflate, BR"), "br");
  EXPECT_EQ(coding_for("zstd;q=0.5, br;q=0.8, gzip;q=0.7"), "br");
  EXPECT_EQ(coding_for("zstd;q=0, br;q=nan, *"), "gzip");
  EXPECT_EQ(coding_for("zstd;q=0.5, identity"), "");
  EXPECT_EQ(coding_for("br, zstd, gzip", {.formats = {Compression::gzip, Compression::zstd}}), "gzip");
  EXPECT_EQ(coding_for("br", {.formats = {Compression::gzip}}), "");
}

TEST(Codings, AreCheckedWhenTheFilterIsMade) {
  EXPECT_THROW(http::compression({.formats = {Compression::raw}}), std::invalid_argument);
  EXPECT_THROW(http::compression({.zstd_level = 20}), std::invalid_argument);
  EXPECT_THROW(http::compression({.brotli_level = 12}), std::invalid_argument);
}

}  // namespace
}  // namespace weft::test
