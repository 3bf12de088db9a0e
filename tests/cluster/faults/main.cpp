// test-cluster-faults [ROUNDS]: this process and two workers keep three brokers under load. In each round a
// worker is killed and replaced, the broker that leads the durable mailbox is killed and restarted, and a
// worker is paused for longer than a lease. It fails if an ask hangs or is answered wrongly, a message is
// repeated or out of order, a process grows past its bound, a broker sees a slow consumer, or a stored job is
// never done.
#include <fcntl.h>

#include <array>
#include <cstdio>
#include <deque>
#include <fstream>
#include <map>

#include <weft/cluster.hpp>
#include <weft/io/fs.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>

#include "cluster/broker.hpp"

namespace {

using namespace weft;
using namespace std::chrono_literals;
using Strings = std::vector<std::string>;

constexpr auto lease = 1500ms;
constexpr auto ask_limit = 2s;
/// How late a timeout may be before it counts as a hang, on a machine that is busy with other work too.
constexpr auto lateness = 5s;
constexpr long most_kilobytes = 100'000;

struct Square {
  long number;
};
BOOST_DESCRIBE_STRUCT(Square, (), (number))

struct Tick {
  long number;
  std::string ballast;
};
BOOST_DESCRIBE_STRUCT(Tick, (), (number, ballast))

struct Job {
  long number;
};
BOOST_DESCRIBE_STRUCT(Job, (), (number))

struct Worker {
  int journal;
  long last_tick = -1;

  long handle(Square square) const { return square.number * square.number; }

  /// Slower than its sender, so that the window is always full.
  void handle(const Tick& tick) {
    if (tick.number <= std::exchange(last_tick, tick.number)) dprintf(journal, "-1\n");
    if (tick.number % 16 == 0) sleep_for(1ms);
  }

  void handle(Job job) const {
    sleep_for(1ms);
    dprintf(journal, "%ld\n", job.number);
  }
};

void work(const std::string& journal_path, const Strings& brokers) {
  const int journal = open(journal_path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  const cluster::Node node({.brokers = brokers, .timeout = 120s, .lease = lease});
  const auto squares = node.expose<Square>("squares", spawn_actor<Worker>(journal));
  const auto ticks = node.expose<Tick>("ticks", spawn_actor<Worker>(journal));
  const auto jobs = node.consume<Job>("jobs", spawn_actor<Worker>(journal));
  // Until its parent has gone.
  blocking([] { return std::getchar(); });
}

long peak_kilobytes(int pid) {
  std::ifstream status("/proc/" + std::to_string(pid) + "/status");
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> word) return std::stol(word);
  }
  throw std::runtime_error("a worker has ended by itself");
}

class Trial {
 public:
  explicit Trial(std::string folder) : folder_(std::move(folder)) {
    fs::write(journal(), "");
    std::string routes;
    for (const Port& port : routes_) routes += (routes.empty() ? "" : ",") + port.url();
    for (std::size_t i = 0; i < routes_.size(); ++i) {
      const std::string name = "broker" + std::to_string(i);
      brokers_.emplace_back(Strings{"-js", "-sd", folder_ + '/' + name, "-n", name, "-l", log_of(i),
                                    "--cluster_name", "trial", "--cluster", routes_.at(i).url(), "--routes",
                                    routes});
    }
  }

  bool run(int rounds) {
    const cluster::Node node({.brokers = urls(0), .timeout = 120s, .lease = lease});
    const auto jobs = node.durable<Worker>("jobs", {.replicas = 3});
    for (std::size_t i = 0; i < workers_.size(); ++i) start_worker(i);
    scope([&](Scope& load) {
      for (int i = 0; i < 16; ++i) load.spawn([&] { keep_asking(node.remote<Worker>("squares")); });
      for (int i = 0; i < 4; ++i) load.spawn([&] { keep_storing(jobs); });
      load.spawn([&] { keep_sending(node.remote<Worker>("ticks")); });
      for (int round = 0; round < rounds; ++round) do_harm(round % workers_.size());
      loaded_ = false;
    });
    with_timeout(120s, [&] {
      while (missing() > 0) sleep_for(100ms);
    });
    return report(rounds);
  }

  /// Jobs that were stored and are in no worker's journal.
  std::size_t missing() {
    done_.clear();
    std::ifstream lines(journal());
    for (long number = 0; lines >> number;) ++done_[number];
    return std::ranges::count_if(stored_, [&](long number) { return !done_.contains(number); });
  }

 private:
  std::string journal() const { return folder_ + "/journal"; }
  std::string log_of(std::size_t broker) const { return folder_ + "/log" + std::to_string(broker); }

  /// Each process begins with another broker.
  Strings urls(std::size_t first) const {
    Strings all;
    for (std::size_t i = 0; i < brokers_.size(); ++i)
      all.push_back(brokers_[(first + i) % brokers_.size()].url());
    return all;
  }

  void start_worker(std::size_t index) {
    Strings arguments = urls(index + 1);
    arguments.insert(arguments.begin(), {"/proc/self/exe", "worker", journal()});
    workers_.at(index).emplace(arguments, ProcessOptions{.input = Redirect::pipe()});
  }

  /// The one whose log says last that it leads the stream.
  std::size_t leader() const {
    std::map<std::string, std::size_t> claims;
    for (std::size_t i = 0; i < brokers_.size(); ++i) {
      std::ifstream log(log_of(i));
      for (std::string line; std::getline(log, line);) {
        if (line.find("new stream leader") != std::string::npos) claims[line.substr(line.find(' '))] = i;
      }
    }
    return claims.empty() ? 0 : claims.rbegin()->second;
  }

  void do_harm(std::size_t victim) {
    await_progress();
    measure();
    workers_.at(victim).reset();
    await_progress();
    start_worker(victim);

    Broker& broker = brokers_[leader()];
    broker.kill();
    await_progress();
    broker.start();

    await_progress();
    const Process& paused = *workers_.at(1 - victim);
    paused.kill(SIGSTOP);
    sleep_for(lease + 500ms);
    await_progress();
    paused.kill(SIGCONT);
    await_progress();
    measure();
  }

  /// Every kind of load must get through in every state.
  void await_progress() {
    const std::array before{outcomes_["replies"], ticks_, static_cast<long>(stored_.size())};
    with_timeout(120s, [&] {
      do {
        sleep_for(200ms);
      } while (outcomes_["replies"] < before[0] + 100 || ticks_ < before[1] + 100 ||
               std::ssize(stored_) < before[2] + 20);
    });
  }

  void measure() {
    peak_ = std::max(peak_, peak_kilobytes(getpid()));
    for (const auto& worker : workers_) peak_ = std::max(peak_, peak_kilobytes(worker->pid()));
  }

  void keep_asking(const cluster::Remote<Worker>& squares) {
    for (long number = 0; loaded_; ++number) {
      const TimePoint began = now();
      const char* outcome = "wrong replies";
      try {
        if (with_timeout(ask_limit, [&] { return squares.ask(Square{number}); }) == number * number)
          outcome = "replies";
      } catch (const cluster::NoResponder&) {
        outcome = "without a responder";
      } catch (const TimedOut&) {
        outcome = "timeouts";
      }
      ++outcomes_[outcome];
      longest_ask_ = std::max(longest_ask_, now() - began);
      sleep_for(2ms);
    }
  }

  void keep_sending(const cluster::Remote<Worker>& ticks) {
    for (Tick tick{0, std::string(1000, 'x')}; loaded_; tick.number = ticks_) {
      try {
        ticks.send(tick);
        ++ticks_;
      } catch (const cluster::NoResponder&) {
        sleep_for(10ms);
      }
    }
  }

  void keep_storing(const cluster::Durable<Worker>& jobs) {
    while (loaded_) {
      const long number = next_job_++;
      jobs.send(Job{number});
      stored_.push_back(number);
      sleep_for(8ms);
    }
  }

  bool report(int rounds) {
    long slow_consumers = 0;
    for (std::size_t i = 0; i < brokers_.size(); ++i) {
      slow_consumers += fs::read(log_of(i)).view().find("Slow Consumer") != std::string_view::npos ? 1 : 0;
    }
    const long disorder = done_[-1];
    const long repeated =
        std::ranges::count_if(done_, [](const auto& job) { return job.first >= 0 && job.second > 1; });
    std::printf("rounds: %d\nasks:", rounds);
    for (const auto& [outcome, count] : outcomes_) std::printf(" %ld %s,", count, outcome.c_str());
    std::printf(" the longest %ld ms\nsends: %ld, %ld repeated or out of order\n", longest_ask_ / 1ms, ticks_,
                disorder);
    std::printf("durable jobs: %zu stored and done, %ld more than once\n", stored_.size(), repeated);
    std::printf("largest process: %ld kB\nbrokers that saw a slow consumer: %ld\n", peak_, slow_consumers);
    return !outcomes_.contains("wrong replies") && longest_ask_ < ask_limit + lateness && disorder == 0 &&
           peak_ < most_kilobytes && slow_consumers == 0;
  }

  const std::string folder_;
  std::array<Port, 3> routes_;
  std::deque<Broker> brokers_;
  std::array<std::optional<Process>, 2> workers_;

  bool loaded_ = true;
  std::map<std::string, long> outcomes_;
  TimePoint::duration longest_ask_{};
  long ticks_ = 0;
  long next_job_ = 0;
  std::vector<long> stored_;
  std::map<long, long> done_;
  long peak_ = 0;
};

bool prove(int rounds) {
  std::string folder = "/tmp/weft-faults-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) throw std::system_error(errno, std::system_category(), folder);
  const auto clean_up = defer([&] { fs::remove_all(folder); });
  Trial trial(folder);
  try {
    return trial.run(rounds);
  } catch (const TimedOut&) {
    std::printf("work has stalled, and %zu stored jobs are not done\n", trial.missing());
    return false;
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const Strings arguments(argv + 1, argv + argc);
  if (arguments.size() > 2 && arguments[0] == "worker") {
    run({.loops = 1}, [&] { work(arguments[1], {arguments.begin() + 2, arguments.end()}); });
    return 0;
  }
  const int rounds = arguments.empty() ? 1 : std::stoi(arguments[0]);
  if (rounds < 1 || rounds > 100) throw std::out_of_range("ROUNDS is from 1 to 100");
  return run({.loops = 1}, [&] { return prove(rounds); }) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "test-cluster-faults: %s\n", error.what());
  return 1;
}
