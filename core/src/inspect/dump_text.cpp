#include <algorithm>
#include <unordered_map>

#include <weft/inspect.hpp>

#include "support/numbers.hpp"
#include "support/text.hpp"

namespace weft {

namespace {

std::string on_one_line(std::string_view text) {
  if (detail::needs_no_escape(text)) return std::string(text);
  std::string quoted;
  detail::append_quoted(quoted, text);
  return quoted;
}

class Writer {
 public:
  explicit Writer(const Dump& dump) {
    for (const TaskInfo& task : dump.tasks) {
      names_[task.owner];
      names_[task.object];
    }
    for (const ActorInfo& actor : dump.actors) names_[actor.object];
    names_.erase(0);
    const auto learn = [this](std::uintptr_t id, const char* kind, const std::string& name) {
      if (const auto wanted = names_.find(id); wanted != names_.end())
        wanted->second = on_one_line(kind + name) + ' ';
    };
    for (const TaskInfo& task : dump.tasks) learn(task.id, "", task.name);
    for (const ActorInfo& actor : dump.actors) learn(actor.id, "actor ", actor.name);
  }

  void add(const TaskInfo& task) {
    text += "  " + on_one_line(task.name) + ' ' + detail::hexadecimal(task.id);
    if (task.owner != 0) text += " of " + mention(task.owner);
    (text += ": ") += to_string(task.state);
    if (task.state == WorkState::waiting) text += ' ' + detail::decimal(task.waited.count(), 2) + " s";
    add_awaited(task.state == WorkState::running ? " in " : " for ", task.waits_for, task.object);
    text += task.cancelled ? ", cancelled\n" : "\n";
    if (task.backtrace.empty()) return;
    if (const auto [first, is_new] = backtraces_.emplace(task.backtrace, task.id); !is_new) {
      text += "      as " + detail::hexadecimal(first->second) + '\n';
      return;
    }
    for (std::string_view rest = task.backtrace; !rest.empty();) {
      const std::string_view frame = rest.substr(0, rest.find('\n'));
      ((text += "      ") += frame) += '\n';
      rest.remove_prefix(std::min(rest.size(), frame.size() + 1));
    }
  }

  void add(const ActorInfo& actor) {
    text += "  " + on_one_line("actor " + actor.name) + ' ' + detail::hexadecimal(actor.id) + ": ";
    text += to_string(actor.state);
    add_awaited(actor.state == WorkState::running ? " in " : " for ", actor.waits_for, actor.object);
    if (actor.stopping) text += ", stopping";
    text += ", mailbox " + std::to_string(actor.queued) + '/' + std::to_string(actor.capacity);
    add_count("waiting senders", actor.waiting);
    add_count("stashed", actor.stashed);
    add_count("overdrafts", actor.overdrafts);
    add_count("restarts", actor.restarts);
    text += '\n';
  }

  std::string text;

 private:
  std::string mention(std::uintptr_t id) const { return names_.at(id) + detail::hexadecimal(id); }

  void add_awaited(const char* preposition, const std::string& what, std::uintptr_t object) {
    if (!what.empty()) text += preposition + on_one_line(what);
    if (object != 0) text += " (" + mention(object) + ')';
  }

  void add_count(const char* what, std::uint64_t count) {
    if (count != 0) text += std::string(", ") + what + ' ' + std::to_string(count);
  }

  std::unordered_map<std::uintptr_t, std::string> names_;            ///< Of what is mentioned, or empty.
  std::unordered_map<std::string_view, std::uintptr_t> backtraces_;  ///< With the first task that had each.
};

}  // namespace

std::string_view to_string(WorkState state) noexcept {
  constexpr std::array<std::string_view, 5> names{"running", "ready", "waiting", "scheduled", "idle"};
  return names[static_cast<std::size_t>(state)];
}

std::string Dump::text() const {
  if (loops == 0) return "no runtime is running\n";
  Writer writer(*this);
  auto task = tasks.begin();
  for (std::size_t loop = 0; loop < loops; ++loop) {
    writer.text +=
        "loop " + std::to_string(loop) + (std::ranges::count(stuck, loop) != 0 ? " is stuck\n" : "\n");
    for (; task != tasks.end() && task->loop == loop; ++task) writer.add(*task);
  }
  if (!actors.empty()) writer.text += "actors\n";
  for (const ActorInfo& actor : actors) writer.add(actor);
  return std::move(writer.text);
}

}  // namespace weft
