// The crawl goes one depth at a time, so that each page is reached by its shortest way. All of its tasks run
// on one loop, and share the crawler without locks.
#include <map>
#include <unordered_map>

#include <weft/flow/flow.hpp>
#include <weft/http/client.hpp>
#include <weft/io/fs.hpp>
#include <weft/io/stdio.hpp>
#include <weft/map_concurrent.hpp>

#include "spider.hpp"

namespace spider {
namespace {

namespace fs = weft::fs;
namespace http = weft::http;
namespace tls = weft::tls;

constexpr std::size_t most_redirects = 10;
constexpr std::size_t most_searched = std::size_t{8} << 20;

struct Visit {
  Url url;
  std::string linked_from;  ///< Empty for the start.
};

fs::Root make_root(const std::string& folder) {
  fs::make_directories(folder);
  return fs::Root(folder);
}

bool is_html(const http::ClientHead& head) {
  const std::string type = lower_case(head.header("Content-Type").value_or("text/html"));
  return type.starts_with("text/html") || type.starts_with("application/xhtml");
}

class Crawler {
 public:
  Crawler(const Settings& settings, Tally& tally)
      : settings_(settings),
        tally_(tally),
        client_({.headers = {{"User-Agent", "weft-spider"}},
                 .stall_timeout = std::chrono::hours::max(),  // Each page has one limit for all.
                 .timeout = std::chrono::hours::max(),
                 .max_redirects = 0,  // Each step is checked as a link is.
                 .trust =
                     settings.ca_file.empty() ? tls::Trust() : tls::Trust(tls::Pem::file(settings.ca_file))}),
        root_(make_root(settings.folder)) {}

  void run(const Url& start) {
    found_.emplace(start.text(), Visit{start, ""});
    for (; !found_.empty(); ++depth_) {
      const std::vector<Visit> level = next_level();
      weft::map_concurrent(level, settings_.concurrency, [&](const Visit& visit) { try_to_save(visit); });
    }
  }

 private:
  std::vector<Visit> next_level() {
    std::vector<Visit> level;
    for (auto& [text, visit] : std::exchange(found_, {})) {
      if (!seen_.emplace(text, "").second) continue;
      if (queued_ == settings_.max_pages) {
        ++tally_.left_out;
      } else {
        ++queued_;
        level.push_back(std::move(visit));
      }
    }
    return level;
  }

  void try_to_save(const Visit& visit) {
    std::string outcome;
    std::string failure;
    try {
      outcome = weft::with_timeout(std::chrono::duration<double>(settings_.timeout),
                                   [&] { return fetch(visit.url); });
    } catch (const http::ClientError& error) {
      failure = error.what();
    } catch (const std::exception& error) {
      failure = "GET " + visit.url.text() + ": " + error.what();
    }
    const std::string progress = '[' + std::to_string(++finished_) + '/' + std::to_string(queued_) + "] ";
    if (!failure.empty()) {
      ++tally_.failed;
      if (!visit.linked_from.empty()) failure += " (linked from " + visit.linked_from + ')';
      errors_.write(progress + failure + '\n');
    } else if (!settings_.quiet) {
      output_.write(progress + visit.url.text() + " -> " + outcome + '\n');
    }
  }

  /// Says what has become of the page.
  std::string fetch(Url url) {
    for (std::size_t step = 0; step <= most_redirects; ++step) {
      // Where the start leads is the site, such as from http to https.
      if (depth_ == 0) origin_ = url.origin();
      const http::ClientStream response = client_.open({.url = url});
      const std::optional<std::string_view> location = response.header("Location");
      if (response.status() / 100 != 3 || !location) return save(response);
      const Url target = url.resolve(*location);
      note_redirect(url.text(), target.text());
      if (depth_ > 0 && !in_scope(target)) return target.text() + " (another site)";
      if (!seen_.emplace(target.text(), "").second) return target.text() + " (seen already)";
      url = target;
    }
    throw std::runtime_error("too many redirects");
  }

  void note_redirect(const std::string& from, const std::string& to) {
    for (auto step = seen_.find(to); step != seen_.end(); step = seen_.find(step->second)) {
      if (step->first == from) throw std::runtime_error("its redirects go in a circle");
    }
    seen_[from] = to;
  }

  std::string save(const http::ClientStream& response) {
    response.expect_ok();
    const bool html = is_html(response);
    const bool searched = html && depth_ < settings_.depth;
    const fs::Path path = root_ / file_for(response.url(), html);
    fs::make_directories(path.parent());
    fs::Replacement file(path, {.sync = false});
    std::string text;
    std::size_t size = 0;
    response.body().for_each([&](const weft::Bytes& piece) {
      size += piece.size();
      if (size > settings_.max_size) throw std::runtime_error("it is larger than --max-size");
      if (searched && text.size() < most_searched) text += piece;
      file.write(piece);
    });
    file.commit();
    ++tally_.saved;
    tally_.bytes += size;
    if (!searched) return path.text();

    for (Url& link : weft::offload([&] { return links_in(text, response.url()); })) {
      std::string key = link.text();
      if (in_scope(link) && !seen_.contains(key))
        found_.try_emplace(std::move(key), Visit{std::move(link), response.url().text()});
    }
    return path.text() + (size > text.size() ? " (only its start was searched for links)" : "");
  }

  bool in_scope(const Url& url) const { return settings_.any_origin || url.origin() == origin_; }

  const Settings& settings_;
  Tally& tally_;
  const http::Client client_;
  const fs::Root root_;
  const weft::ByteStream output_ = weft::standard_output();
  const weft::ByteStream errors_ = weft::standard_error();

  std::string origin_;
  std::size_t depth_ = 0;
  std::size_t queued_ = 0;
  std::size_t finished_ = 0;
  std::map<std::string, Visit> found_;                 ///< For the next depth.
  std::unordered_map<std::string, std::string> seen_;  ///< Each URL, and where it redirects to if it does.
};

}  // namespace

void crawl(const Url& start, const Settings& settings, Tally& tally) { Crawler(settings, tally).run(start); }

}  // namespace spider
