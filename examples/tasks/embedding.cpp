// A runtime inside a program that has its own threads, locks and statics.
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <weft/core.hpp>
#include <weft/dedicated_thread.hpp>

using namespace std::chrono_literals;

namespace {

std::string fetch_token() {
  weft::sleep_for(1ms);
  return "secret";
}

const std::string& token() {
  static weft::Once once;
  static std::string value;  // neither initialiser waits
  once.call([] { value = fetch_token(); });
  return value;
}

std::mutex names_mutex;
std::vector<std::string> names;

void remember(const std::string& name) {
  const std::lock_guard lock(names_mutex);
  const weft::NoWait no_wait;  // from here on, a wait throws
  names.push_back(name);
}

int failures = 0;

void poll_forever() {
  for (;;) {
    try {
      fetch_token();
    } catch (const weft::Cancelled&) {
      throw;
    } catch (...) {
      ++failures;
    }
  }
}

/// Whether cancellation ends the loop above.
bool polling_ends() {
  try {
    weft::with_timeout(5ms, poll_forever);
  } catch (const weft::TimedOut&) {
    return failures == 0;
  }
  return false;
}

bool errno_comes_back() {
  const std::FILE* const file = weft::blocking([] { return std::fopen("", "r"); });
  return file == nullptr && errno == ENOENT;
}

// A library that keeps its state in the thread that opened it.
thread_local int legacy_handle = 0;
void legacy_open() { legacy_handle = 7; }
int legacy_query() { return legacy_handle; }

}  // namespace

int main() {
  weft::Runtime runtime({.loops = 2});
  const weft::Channel<std::string> requests(64);
  const weft::Future<> served = runtime.submit([requests] {
    for (const std::string& name : requests) remember(name + ':' + token());
  });

  std::jthread host_thread([requests] {
    requests.send("ada");  // blocks this thread while the channel is full
    requests.close();
  });
  served.get();

  const auto length = runtime.submit(token).then([](const std::string& text) { return text.size(); });
  std::printf("%zu\n", length.get());

  const weft::DedicatedThread legacy("legacy");
  runtime.block_on([&] {
    legacy.call([] { legacy_open(); });
    std::printf("%d\n", legacy.call([] { return legacy_query(); }));
  });

  const bool passed = runtime.block_on([] { return polling_ends() && errno_comes_back(); });
  runtime.shutdown(5s);
  std::puts(names.at(0).c_str());
  return passed && names.at(0) == "ada:secret" ? 0 : 1;
}
