// Batching: a batch goes out when it is full, when its first line has waited for 10 ms, or at the end.
#include <chrono>
#include <cstdio>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weft/runtime.hpp>
#include <weft/select.hpp>

using namespace std::chrono_literals;
using Batch = std::vector<std::string>;

void batch_up(const weft::Channel<std::string>& lines, const weft::Channel<Batch>& batches) {
  Batch batch;
  weft::TimePoint due;
  const auto flush = [&] { batches.send(std::exchange(batch, {})); };
  const auto add = [&](std::optional<std::string> line) {
    if (!line) return false;  // the channel is closed
    if (batch.empty()) due = weft::now() + 10ms;
    batch.push_back(std::move(*line));
    if (batch.size() == 3) flush();
    return true;
  };
  for (bool open = true; open;) {
    weft::select(weft::on_receive(lines, [&](auto line) { open = add(std::move(line)); }),
                 weft::on_deadline(due, flush).when(!batch.empty()));
  }
  if (!batch.empty()) flush();
}

int main() {
  return weft::run([] {
    const weft::Channel<std::string> lines(8);
    const weft::Channel<Batch> batches;
    for (const char* line : {"a", "b", "c", "d"}) lines.send(line);
    const auto batcher = weft::spawn([=] { batch_up(lines, batches); });

    const Batch full = *batches.receive();
    const Batch late = *batches.receive();
    lines.close();
    std::printf("batches of %zu and %zu\n", full.size(), late.size());
    return full == Batch{"a", "b", "c"} && late == Batch{"d"} ? 0 : 1;
  });
}
