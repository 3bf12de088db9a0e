// Tasks, futures and cancellation run in the order that Python's asyncio gives them.
#include <map>
#include <stdexcept>
#include <utility>

#include <weft/cancel.hpp>
#include <weft/ext/at_exit.hpp>
#include <weft/task.hpp>

#include "program.hpp"

namespace weft::test {
namespace {

const std::string asyncio = "python3 '" WEFT_PEERS "/tasks.py' ";

std::string outcome(const Future<int>& future) {
  if (!future.done()) return "pending";
  try {
    return std::to_string(shield([&] { return future.get(); }));
  } catch (const FutureCancelled&) {
    return "cancelled";
  } catch (const std::runtime_error&) {
    return "failed";
  }
}

/// The twin of peers/tasks.py.
class Interpreter {
 public:
  explicit Interpreter(const Program& program) : program_(program) {}

  std::string main() {
    act(0, {"spawn"});
    sleep_for(1h);
    std::string text = trace_ + "|";
    for (const auto& [id, future] : futures_) text += " " + std::to_string(id) + "=" + outcome(future);
    return text;
  }

 private:
  void note(int routine, const std::string& text) { trace_ += std::to_string(routine) + ":" + text + " "; }

  int task(int routine) {
    try {
      block(routine, routine);
    } catch (const Cancelled&) {
      note(routine, "unwinds");
      throw;
    }
    return routine;
  }

  /// weft ends a cycle of tasks with `Deadlock`, so both sides leave out the wait that would close one.
  bool closes_cycle(int task, int target) const {
    while (target != task && awaited_.contains(target)) target = awaited_.at(target);
    return target == task;
  }

  void block(int routine, int task) {
    note(routine, "begins");
    for (const Step& step : program_[routine]) {
      const std::chrono::seconds length(step.amount);
      if (step.name == "yield") {
        yield();
        note(routine, "resumes");
      } else if (step.name == "sleep") {
        sleep_for(length);
        note(routine, "wakes");
      } else if (step.name == "get" && futures_.contains(step.target)) {
        if (closes_cycle(task, step.target)) continue;
        awaited_[task] = step.target;
        const ext::AtExit ended([&] { awaited_.erase(task); });
        futures_[step.target].wait();
        note(routine, "gets-" + outcome(futures_[step.target]));
      } else if (step.name == "limit") {
        try {
          with_timeout(length, [&] { block(step.target, task); });
        } catch (const TimedOut&) {
          note(routine, "times-out");
        }
      } else if (step.name == "throw") {
        throw std::runtime_error("thrown");
      } else {
        act(routine, step);
      }
    }
  }

  void act(int routine, const Step& step) {
    const int target = step.target;
    if (step.name == "spawn") {
      futures_[target] = spawn([=, this] { return task(target); }).detach();
    } else if (step.name == "promise") {
      futures_[target] = promises_[target].future();
    } else if (!futures_.contains(target)) {
      return;
    } else if (step.name == "on_done") {
      futures_[target].on_done([=, this] { block(step.amount, step.amount); });
    } else if (step.name == "look") {
      note(routine, "sees-" + outcome(futures_[target]));
    } else if (step.name == "cancel") {
      note(routine, "cancels-" + std::to_string(futures_[target].cancel()));
    } else {
      const Promise<int>& promise = promises_.at(target);
      const bool settled = step.name == "resolve" ? promise.set_value(step.amount)
                                                  : promise.set_exception(std::runtime_error("rejected"));
      note(routine, "settles-" + std::to_string(settled));
    }
  }

  const Program& program_;
  std::string trace_;
  std::map<int, Future<int>> futures_;
  std::map<int, Promise<int>> promises_;
  std::map<int, int> awaited_;  ///< By the task that waits.
};

std::string interpret(const Program& program) {
  const Reports unread_exceptions;
  Interpreter interpreter(program);
  std::string trace;
  in_order([&] { trace = interpreter.main(); });
  return trace;
}

/// Writes trees of tasks, time limits and done-callbacks, which act on each other and on a few promises.
class TaskAuthor : Author {
 public:
  static Program write(std::uint32_t seed) {
    TaskAuthor author(seed);
    author.futures_.push_back(author.add_routine());
    for (int i = 0; i < promises; ++i) {
      author.futures_.push_back(author.add_routine());
      author.program_[0].push_back({"promise", author.futures_.back()});
    }
    for (int i = 0; i < 4; ++i) author.add_task(0, 1);
    author.fill(0, 0, 1);
    return std::move(author.program_);
  }

 private:
  using Author::Author;

  static constexpr int promises = 3;
  static constexpr int no_task = -1;

  /// `task` is the one that runs the routine. Callbacks have none, and in asyncio cannot wait.
  void fill(int routine, int task, int depth) {
    for (int steps = depth < 4 ? 1 + draw(8 - 2 * depth) : 0; steps > 0; --steps) {
      task != no_task&& draw(2) == 0 ? add_wait(routine, task, depth + 1) : add_act(routine, task, depth + 1);
    }
    if (task != no_task && draw(8) == 0) program_[routine].push_back({"throw"});
  }

  void add_wait(int routine, int task, int depth) {
    switch (draw(7)) {
      case 0:
      case 1: return program_[routine].push_back({"yield"});
      case 2:
      case 3: return program_[routine].push_back({"sleep", 0, 1 + draw(3)});
      case 4:
      case 5: return program_[routine].push_back({"get", future_other_than(task)});
      default:
        const int body = add_routine();
        program_[routine].push_back({"limit", body, 1 + draw(3)});
        return fill(body, task, depth - 1);
    }
  }

  void add_act(int routine, int task, int depth) {
    switch (draw(8)) {
      case 0:
      case 1: return add_task(routine, depth);
      case 2:
      case 3: return program_[routine].push_back({"cancel", future_other_than(task)});
      case 4: return program_[routine].push_back({"look", future_other_than(task)});
      case 5:
        return program_[routine].push_back({draw(3) ? "resolve" : "reject", 1 + draw(promises), routine});
      default:
        const int callback = add_routine();
        program_[routine].push_back({"on_done", future_other_than(no_task), callback});
        return fill(callback, no_task, depth);
    }
  }

  void add_task(int routine, int depth) {
    const int task = add_routine();
    futures_.push_back(task);
    program_[routine].push_back({"spawn", task});
    fill(task, task, depth);
  }

  int future_other_than(int task) {
    const int future = futures_[draw(futures_.size())];
    return future != task ? future : 1;
  }

  std::vector<int> futures_;
};

TEST(Asyncio, RandomProgramsGiveTheSameOrder) {
  expect_same_traces(
      sanitized ? 100 : 1000, [](std::uint32_t seed) { return TaskAuthor::write(seed); },
      [](const Program& program) { return interpret(program); }, asyncio + "adapted");
}

/// The rows of docs/ordering.md, against asyncio as it is.
TEST(Asyncio, DiffersAsTheManualSays) {
  struct Difference {
    const char* rule;
    Program program;
    const char* in_weft;
    const char* in_asyncio;
  };
  const std::vector<Difference> differences{
      {"cancelling a reader leaves the future alone",
       {{{"promise", 2}, {"spawn", 1}, {"yield"}, {"cancel", 1}}, {{"get", 2}}},
       "| 0=0 1=cancelled 2=pending",
       "| 0=0 1=cancelled 2=cancelled"},
      {"a cancelled future does not cancel its reader",
       {{{"promise", 1}, {"cancel", 1}, {"get", 1}}},
       "0:gets-cancelled | 0=0",
       "0:unwinds | 0=cancelled"},
      {"a wait that has ended wins, and the next one throws",
       {{{"promise", 2}, {"spawn", 1}, {"yield"}, {"resolve", 2, 7}, {"cancel", 1}}, {{"get", 2}, {"yield"}}},
       "0:cancels-1 1:gets-7 1:unwinds",
       "0:cancels-1 1:unwinds"},
      {"a cancelled task throws even where it need not wait",
       {{{"promise", 1}, {"resolve", 1, 7}, {"cancel", 0}, {"get", 1}}},
       "0:cancels-1 0:unwinds",
       "0:cancels-1 0:gets-7"},
      {"a task that returns keeps its result", {{{"cancel", 0}}}, "| 0=0", "| 0=cancelled"},
  };
  std::vector<Program> programs;
  programs.reserve(differences.size());
  for (const Difference& difference : differences) programs.push_back(difference.program);
  const std::vector<std::string> traces = peer_traces(asyncio + "plain", programs);
  for (std::size_t i = 0; i < differences.size(); ++i) {
    SCOPED_TRACE(differences[i].rule);
    EXPECT_PRED2(contains, interpret(programs[i]), differences[i].in_weft);
    EXPECT_PRED2(contains, traces[i], differences[i].in_asyncio);
  }
}

}  // namespace
}  // namespace weft::test
