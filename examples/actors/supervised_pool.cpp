// Workers that are restarted when a job makes them fail. The jobs that wait for them are not lost.
#include <cstdio>
#include <stdexcept>
#include <vector>

#include <weft/weft.hpp>

using namespace std::chrono_literals;

struct Job {
  long number;
};
struct Result {
  long square;
};
struct Report {};

struct Worker {
  weft::Recipient<Result> results;

  void handle(Job job) const {
    if (job.number % 250 == 0) throw std::runtime_error("job " + std::to_string(job.number) + " is poison");
    results.send({job.number * job.number});
  }
};

struct Collector {
  long count = 0;
  void handle(Result) { ++count; }
  long handle(Report) const { return count; }
};

int main() {
  const long done = weft::run([] {
    const auto collector = weft::spawn_actor<Collector>();

    const weft::Supervisor supervisor({.name = "workers", .max_restarts = 10, .within = 1min});
    std::vector<weft::ActorRef<Worker>> workers(4);
    for (auto& worker : workers) worker = supervisor.spawn<Worker>({.capacity = 16}, collector);
    const weft::ActorPool<Worker> pool(workers, weft::Routing::least_loaded);

    for (long number = 1; number <= 1000; ++number) pool.send(Job{number});
    supervisor.stop();  // each worker finishes what it has
    supervisor.join();
    return collector.ask(Report{});
  });
  std::printf("%ld of 1000 jobs were done\n", done);
  return done == 996 ? 0 : 1;
}
