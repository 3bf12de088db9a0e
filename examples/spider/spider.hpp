#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <weft/http/url.hpp>

namespace spider {

using weft::http::Url;

struct Settings {
  std::string folder = "pages";
  std::size_t depth = 2;
  std::size_t concurrency = 8;
  std::size_t max_pages = 10'000;
  std::size_t max_size = std::size_t{256} << 20;
  double timeout = 60;  ///< Seconds.
  std::string ca_file;
  bool any_origin = false;
  bool quiet = false;
};

struct Tally {
  std::size_t saved = 0;
  std::size_t bytes = 0;
  std::size_t failed = 0;
  std::size_t left_out = 0;  ///< Because of `max_pages`.
};

/// Saves `start` and what it leads to, and counts as it goes. Loops only.
void crawl(const Url& start, const Settings& settings, Tally& tally);

/// The http and https URLs that a page links to or shows in a frame.
std::vector<Url> links_in(std::string_view html, const Url& page);

/// A relative path that no other URL has, as a file or as a folder.
std::string file_for(const Url& url, bool is_html);

std::string lower_case(std::string_view text);

}  // namespace spider
