// weft-pack: gzips and hashes files of any size on all cores, in bounded memory.
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <weft/flow/sources.hpp>
#include <weft/io/crypto.hpp>
#include <weft/io/fs.hpp>
#include <weft/io/gzip_flow.hpp>
#include <weft/io/signals.hpp>
#include <weft/io/stdio.hpp>
#include <weft/mutex.hpp>
#include <weft/runtime.hpp>
#include <weft/task.hpp>

namespace {

using namespace std::chrono_literals;
using weft::Bytes;
namespace fs = weft::fs;

constexpr std::size_t mib = std::size_t{1} << 20;

struct Settings {
  std::vector<std::string> files;
  int level = 6;
  bool force = false;
  bool to_stdout = false;
  bool progress = isatty(STDERR_FILENO) != 0;
};

/// Keeps a text on one line, as sha256sum does with a name.
std::string escaped(const std::string& text) {
  std::string line;
  for (const char c : text)
    line += c == '\\' ? "\\\\" : c == '\n' ? "\\n" : c == '\r' ? "\\r" : std::string(1, c);
  return line;
}

/// Those that are ignored, as under nohup, stay so.
std::vector<int> stop_signals() {
  std::vector<int> numbers{SIGTERM};
  for (const int number : {SIGINT, SIGHUP}) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) numbers.push_back(number);
  }
  return numbers;
}

/// Its tasks are all on one loop, so they share it without locks.
class Packer {
 public:
  explicit Packer(const Settings& settings) : settings_(settings) {}

  /// Whether every file was packed.
  bool run() {
    std::optional<weft::Task<>> progress;
    if (settings_.progress) progress = weft::spawn([this] { show_progress(); });
    weft::flow::from(settings_.files)
        .map_concurrent([this](const std::string& name) { return attempt(name); },
                        settings_.to_stdout ? 1 : 4 * cores_)
        .for_each([this](const Outcome& outcome) { report(outcome); });
    progress.reset();
    if (settings_.progress) weft::standard_error().write(status(read_) + '\n');
    weft::standard_output().flush();
    return !failed_;
  }

 private:
  struct Outcome {
    bool packed;
    std::string line;
  };

  Outcome attempt(const std::string& name) {
    try {
      const std::string sum = pack(name).hex();
      return {true, (escaped(name) == name ? "" : "\\") + sum + "  " + escaped(name)};
    } catch (const std::exception& error) {
      return {false, "weft-pack: " + escaped(error.what())};
    }
  }

  weft::Digest pack(const std::string& name) {
    if (name == "-") return pack(in_chunks(weft::standard_input()), weft::standard_output());
    const fs::Status source = fs::stat(name);
    if (source.kind != fs::Kind::file) {
      if (!settings_.to_stdout) throw std::runtime_error(name + " is no regular file");
      return pack(in_chunks(fs::open_to_read(name)), weft::standard_output());
    }
    // A large file keeps every core busy by itself, so only small ones are packed side by side.
    std::unique_lock turn(large_file_, std::defer_lock);
    if (source.size > mib) turn.lock();
    const weft::Flow<Bytes> chunks = fs::chunks(name, {.chunk_size = source.size > mib ? chunk_size_ : mib});
    if (settings_.to_stdout) return pack(chunks, weft::standard_output());

    if (name.ends_with(".gz")) throw std::runtime_error(name + " already ends in .gz");
    const std::string target = name + ".gz";
    if (const auto old = fs::try_stat(target, fs::Links::keep)) {
      if (old->kind != fs::Kind::file) throw std::runtime_error(target + " exists, and is no regular file");
      if (!settings_.force) throw std::runtime_error(target + " exists; --force overwrites it");
    }
    fs::Replacement output(target, {.permissions = source.permissions & 0777, .exclusive = !settings_.force});
    const weft::Digest sum = pack(chunks, output);
    output.commit();
    return sum;
  }

  /// Reading, hashing, compressing and writing overlap, each with one chunk in hand.
  weft::Digest pack(const weft::Flow<Bytes>& chunks, auto&& output) {
    weft::Hasher hasher(weft::Hash::sha256);
    const auto hashed = chunks.map([&](Bytes chunk) {
      hasher.update_offloaded(chunk);
      read_ += chunk.size();
      return chunk;
    });
    weft::flow::gzip(hashed.prefetch(1), {.level = settings_.level})
        .prefetch(1)
        .for_each([&](const Bytes& packed) {
          output.write(packed);
          written_ += packed.size();
        });
    if constexpr (requires { output.flush(); }) output.flush();
    return hasher.digest();
  }

  weft::Flow<Bytes> in_chunks(weft::ByteStream input) const {
    return weft::flow::create<Bytes>(
        [input = std::move(input), size = chunk_size_](weft::flow::Emitter<Bytes>& emit) {
          for (bool more = true; more;) {
            const Bytes chunk = input.read_exactly(size);
            more = chunk.size() == size;
            emit(Bytes(chunk));
          }
        });
  }

  void report(const Outcome& outcome) {
    ++finished_;
    failed_ = failed_ || !outcome.packed;
    if (settings_.progress) weft::standard_error().write(clear_line);
    const bool to_stdout = outcome.packed && !settings_.to_stdout;
    (to_stdout ? weft::standard_output() : weft::standard_error()).write(outcome.line + '\n');
    if (settings_.progress) weft::standard_output().flush();
  }

  void show_progress() const {
    std::uint64_t total = 0;
    for (const std::string& name : settings_.files) {
      try {
        total += fs::stat(name).size;
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): packing the file reports it
      }
    }
    for (;; weft::sleep_for(200ms)) weft::standard_error().write(status(total));
  }

  std::string status(std::uint64_t total) const {
    const auto megabytes = [](std::uint64_t bytes) {
      return std::to_string(bytes / 1'000'000) + '.' + std::to_string(bytes / 100'000 % 10) + " MB";
    };
    const std::string share = total > 0 && read_ <= total ? std::to_string(100 * read_ / total) + "%, " : "";
    return clear_line + share + std::to_string(finished_) + " of " + std::to_string(settings_.files.size()) +
           " files, " + megabytes(read_) + " read, " + megabytes(written_) + " written";
  }

  static constexpr const char* clear_line = "\r\x1b[K";

  const Settings& settings_;
  const std::size_t cores_ = weft::this_loop::count();
  const std::size_t chunk_size_ = std::clamp<std::size_t>(4 * cores_, 8, 64) * mib;
  weft::Mutex large_file_;
  std::size_t finished_ = 0;
  std::uint64_t read_ = 0;
  std::uint64_t written_ = 0;
  bool failed_ = false;
};

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  CLI::App app("Writes FILE.gz for each FILE, which it keeps, and prints FILE's SHA-256 as sha256sum does.");
  app.add_option("FILE", settings.files, "A file, or - for standard input, which implies --stdout")
      ->required();
  app.add_option("-l,--level", settings.level, "From 0, which only stores, to 12")
      ->check(CLI::Range(0, 12))
      ->capture_default_str();
  app.add_flag("-f,--force", settings.force, "Overwrite FILE.gz, or write compressed data to a terminal");
  app.add_flag("-c,--stdout", settings.to_stdout,
               "Write to standard output, and the hashes to standard error");
  app.add_flag("--progress,!--no-progress", settings.progress, "Show progress; by default on a terminal");
  CLI11_PARSE(app, argc, argv);
  settings.to_stdout = settings.to_stdout || std::ranges::count(settings.files, "-") > 0;
  try {
    if (settings.to_stdout && !settings.force && isatty(STDOUT_FILENO) != 0) {
      throw std::runtime_error(
          "standard output is a terminal; --force writes compressed data to it all the same");
    }
    return weft::run([&] {
      bool packed = false;
      const auto signal = weft::cancel_on_signal(stop_signals(), [&] { packed = Packer(settings).run(); });
      return signal ? 128 + *signal : packed ? 0 : 1;
    });
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft-pack: %s\n", error.what());
    return 1;
  }
}
