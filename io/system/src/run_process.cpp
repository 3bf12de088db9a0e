#include <algorithm>
#include <system_error>

#include <weft/io/process.hpp>
#include <weft/scope.hpp>

#include "gather.hpp"

namespace weft {
namespace {

/// The last line, made short and harmless to a log.
std::string last_line(std::string_view text) {
  constexpr std::size_t longest = 300;
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  std::string line(text.substr(text.rfind('\n') + 1, longest));
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
  return line.empty() ? "" : ": " + line;
}

void feed(const ByteStream& stream, std::string_view input) {
  try {
    stream.write(input);
    stream.close();
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::broken_pipe) throw;
  }
}

}  // namespace

ProcessFailed::ProcessFailed(const std::string& program, ProcessResult its_result)
    : runtime_error(program + ' ' + its_result.status.text() + last_line(its_result.error)),
      result(std::move(its_result)) {}

ProcessResult run_process(const std::vector<std::string>& arguments, const RunOptions& options) {
  const Process child(arguments, {.directory = options.directory,
                                  .environment = options.environment,
                                  .inherit_environment = options.inherit_environment,
                                  .input = options.input.empty() ? Redirect::null() : Redirect::pipe(),
                                  .output = Redirect::pipe(),
                                  .error = Redirect::pipe(),
                                  .own_group = options.own_group,
                                  .grace = options.grace});
  const auto capture = [&](const ByteStream& stream, const char* name) {
    if (std::optional<Bytes> all = io::gather([&] { return stream.read(); }, options.limit))
      return std::move(*all);
    throw TooLong(arguments.front() + " wrote more than " + std::to_string(options.limit) + " bytes to its " +
                  name);
  };
  ProcessResult result;
  scope([&](Scope& tasks) {
    if (!options.input.empty()) tasks.spawn([&] { feed(child.input(), options.input); });
    tasks.spawn([&] { result.error = capture(child.error(), "error output"); });
    result.output = capture(child.output(), "output");
  });
  result.status = child.wait();
  if (options.check && !result.status.ok()) throw ProcessFailed(arguments.front(), std::move(result));
  return result;
}

}  // namespace weft
