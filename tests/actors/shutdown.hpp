// What the tests of the order of stops share.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "actors/actors.hpp"

namespace weft::test {

/// Takes lines until its `on_stop`, which is when they reach the "disk".
struct Journal {
  Lines* disk;
  Lines buffered{};

  void handle(std::string line) { buffered.push_back(std::move(line)); }
  void on_stop() { disk->insert(disk->end(), buffered.begin(), buffered.end()); }
};

struct Relay {
  std::function<void(std::string)> pass_on;

  void handle(std::string line) const {
    sleep_for(3ms);
    pass_on(std::move(line));
  }
};

/// Sends its last word to the receivers that it is given, and keeps those as a `Holder` does.
template <class Holder>
struct Writer {
  Holder receivers{};

  void handle(Holder given) { receivers = std::move(given); }
  void on_stop() const {
    sleep_for(5ms);
    for (const auto& receiver : receivers) receiver.send("last");
  }
};

using Receiver = Recipient<std::string>;
using InMember = std::array<Receiver, 1>;
using InVector = std::vector<Receiver>;
using InMap = std::map<int, Receiver>;

/// Keeps references too deep to be found.
class Hidden {
 public:
  InVector& receivers() const { return *box_->receivers; }

 private:
  struct Box {
    std::array<std::byte, 2048> padding{};
    std::unique_ptr<InVector> receivers = std::make_unique<InVector>();
  };
  std::unique_ptr<Box> box_ = std::make_unique<Box>();
};

/// Runs `body` for some seeds, with references that outlive the runtime. Gives what reached the disk each
/// time.
inline void expect_on_disk(const Lines& expected,
                           ext::FunctionRef<void(Lines*, std::vector<AnyActor>&)> body) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Lines disk;
    std::vector<AnyActor> outliving;
    testing::simulate({.seed = seed, .loops = 3}, [&] { body(&disk, outliving); });
    ASSERT_EQ(disk, expected) << "seed " << seed;
  }
}

}  // namespace weft::test
