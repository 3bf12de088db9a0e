// gzip and gunzip of JSON at level 6, beside zlib called in place with its state reused.
#include <benchmark/benchmark.h>
#include <zlib.h>

#include <random>
#include <string>

#include <weft/io/gzip.hpp>

namespace {

using benchmark::State;

constexpr int gzip_window = 16 + MAX_WBITS;

std::string json(std::size_t size) {
  std::minstd_rand random(1);
  std::string text;
  while (text.size() < size) {
    text += R"({"id":)" + std::to_string(random() % 100'000) + R"(,"name":"user)" +
            std::to_string(random() % 500) + R"(","active":)" + (random() % 2 == 0 ? "true" : "false") + "},";
  }
  text.resize(size);
  return text;
}

template <class Step>
void measure(State& state, const Step& step) {
  for (auto _ : state) benchmark::DoNotOptimize(step());
  state.SetBytesProcessed(state.iterations() * state.range(0));
}

z_stream& aim(z_stream& stream, std::string& input, std::string& output) {
  stream.next_in = reinterpret_cast<Bytef*>(input.data());
  stream.avail_in = static_cast<uInt>(input.size());
  stream.next_out = reinterpret_cast<Bytef*>(output.data());
  stream.avail_out = static_cast<uInt>(output.size());
  return stream;
}

void gzip_weft(State& state) {
  measure(state, [text = json(state.range(0))] { return weft::gzip(text); });
}

void gzip_zlib(State& state) {
  std::string text = json(state.range(0));
  std::string packed(2 * text.size(), 0);
  z_stream stream{};
  deflateInit2(&stream, 6, Z_DEFLATED, gzip_window, 8, Z_DEFAULT_STRATEGY);
  measure(state, [&] {
    deflateReset(&stream);
    return deflate(&aim(stream, text, packed), Z_FINISH);
  });
  deflateEnd(&stream);
}

void gunzip_weft(State& state) {
  measure(state, [packed = weft::gzip(json(state.range(0)))] { return weft::gunzip(packed); });
}

void gunzip_zlib(State& state) {
  std::string text = json(state.range(0));
  std::string packed(weft::gzip(text));
  z_stream stream{};
  inflateInit2(&stream, gzip_window);
  measure(state, [&] {
    inflateReset(&stream);
    return inflate(&aim(stream, packed, text), Z_FINISH);
  });
  inflateEnd(&stream);
}

void sizes(benchmark::internal::Benchmark* benchmark) {
  benchmark->Arg(1 << 10)->Arg(32 << 10)->Arg(1 << 20)->UseRealTime();
}

BENCHMARK(gzip_weft)->Apply(sizes);
BENCHMARK(gzip_zlib)->Apply(sizes);
BENCHMARK(gunzip_weft)->Apply(sizes);
BENCHMARK(gunzip_zlib)->Apply(sizes);

}  // namespace
