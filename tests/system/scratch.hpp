#pragma once

#include <cstdlib>
#include <string>

#include <weft/io/fs.hpp>

#include "support/harness.hpp"

namespace weft::test {

/// A directory that goes with all that it holds.
class Scratch {
 public:
  explicit Scratch(const std::string& parent = ::testing::TempDir()) : path_(parent + "weft-XXXXXX") {
    EXPECT_NE(mkdtemp(path_.data()), nullptr);
  }
  Scratch(const Scratch&) = delete;
  ~Scratch() { fs::remove_all(path_); }

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + '/' + name; }

  /// The names in it, each followed by a space.
  std::string names() const {
    std::string all;
    for (const fs::Entry& entry : fs::list(path_)) all += entry.name + ' ';
    return all;
  }

 private:
  std::string path_;
};

/// Text in which a piece that is lost, repeated or out of place shows.
inline std::string numbered(std::size_t size) {
  std::string text;
  while (text.size() < size) text.append(std::to_string(text.size())).append(50, '.') += '\n';
  text.resize(size);
  return text;
}

}  // namespace weft::test
