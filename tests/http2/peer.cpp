#include "http2/peer.hpp"

namespace weft::test {
namespace {

constexpr std::size_t frame_limit = 16 * kib;

std::uint32_t number_at(std::string_view bytes, std::size_t offset, std::size_t size = 4) {
  std::uint32_t number = 0;
  for (const char c : bytes.substr(offset, size)) number = number << 8 | static_cast<unsigned char>(c);
  return number;
}

std::uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
}

}  // namespace

std::string big_endian(std::uint32_t number) {
  return {static_cast<char>(number >> 24), static_cast<char>(number >> 16), static_cast<char>(number >> 8),
          static_cast<char>(number)};
}

std::string frame(std::uint8_t type, std::uint8_t flags, int stream, std::string_view payload) {
  return big_endian(static_cast<std::uint32_t>(payload.size())).substr(1) + static_cast<char>(type) +
         static_cast<char>(flags) + big_endian(stream) + std::string(payload);
}

std::string preface(std::uint32_t window) {
  const std::string setting = big_endian(NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE).substr(2) + big_endian(window);
  return NGHTTP2_CLIENT_MAGIC + frame(NGHTTP2_SETTINGS, 0, 0, setting) +
         frame(NGHTTP2_WINDOW_UPDATE, 0, 0, big_endian(1 << 30));
}

Peer::Peer(const http::Server& server, const std::string& first) : stream(tcp::connect(server.address())) {
  nghttp2_hd_deflate_new(&deflater_, 4096);
  nghttp2_hd_inflate_new(&inflater_);
  send(first);
  if (first.size() >= preface().size()) sync();
}

Peer::~Peer() {
  nghttp2_hd_deflate_del(deflater_);
  nghttp2_hd_inflate_del(inflater_);
}

void Peer::send(std::string_view bytes) const {
  stream.write(bytes);
  stream.flush();
}

std::string Peer::head(const std::string& method, const std::string& path, const Fields& more, bool ends) {
  Fields all{{":method", method}, {":scheme", "http"}, {":authority", "test"}, {":path", path}};
  all.insert(all.end(), more.begin(), more.end());
  std::vector<nghttp2_nv> list;
  list.reserve(all.size());
  for (const auto& [name, value] : all)
    list.push_back({bytes_of(name), bytes_of(value), name.size(), value.size(), 0});
  std::string block(nghttp2_hd_deflate_bound(deflater_, list.data(), list.size()), '\0');
  block.resize(nghttp2_hd_deflate_hd(deflater_, bytes_of(block), block.size(), list.data(), list.size()));
  last += 2;
  std::string frames;
  for (std::size_t at = 0; at < block.size(); at += frame_limit) {
    const int flags = (at == 0 && ends ? NGHTTP2_FLAG_END_STREAM : 0) |
                      (at + frame_limit >= block.size() ? NGHTTP2_FLAG_END_HEADERS : 0);
    frames += frame(at == 0 ? NGHTTP2_HEADERS : NGHTTP2_CONTINUATION, static_cast<std::uint8_t>(flags), last,
                    block.substr(at, frame_limit));
  }
  return frames;
}

int Peer::get(const std::string& path, const Fields& more) {
  send(head("GET", path, more));
  return last;
}

int Peer::begin_post(const std::string& path, const Fields& more) {
  send(head("POST", path, more, false));
  return last;
}

int Peer::data(int id, std::string_view bytes, bool ends) {
  for (; bytes.size() > frame_limit; bytes.remove_prefix(frame_limit)) {
    stream.write(frame(NGHTTP2_DATA, 0, id, bytes.substr(0, frame_limit)));
  }
  send(frame(NGHTTP2_DATA, ends ? NGHTTP2_FLAG_END_STREAM : 0, id, bytes));
  return id;
}

void Peer::decode(Received& into, std::string_view block, bool complete) {
  for (int flags = 0; (flags & NGHTTP2_HD_INFLATE_FINAL) == 0 && (complete || !block.empty());) {
    nghttp2_nv field{};
    const ssize_t used =
        nghttp2_hd_inflate_hd2(inflater_, &field, &flags, bytes_of(block), block.size(), complete);
    ASSERT_GE(used, 0);
    block.remove_prefix(used);
    if ((flags & NGHTTP2_HD_INFLATE_EMIT) == 0) continue;
    const std::string name(field.name, field.name + field.namelen);
    into.fields[name].assign(field.value, field.value + field.valuelen);
    if (name == ":status") into.statuses.push_back(std::stoi(into.fields[name]));
  }
  if (complete) nghttp2_hd_inflate_end_headers(inflater_);
}

bool Peer::listen() {
  const Bytes start = stream.read_exactly(9);
  if (start.size() < 9) return false;
  const std::uint32_t size = number_at(start, 0, 3);
  const Bytes payload = size > 0 ? stream.read_exactly(size) : Bytes();
  const std::uint32_t type = number_at(start, 3, 1);
  const std::uint32_t flags = number_at(start, 4, 1);
  const bool ack = (flags & NGHTTP2_FLAG_ACK) != 0;
  Received& about = received[static_cast<int>(number_at(start, 5))];
  if (type <= NGHTTP2_HEADERS && (flags & NGHTTP2_FLAG_END_STREAM) != 0) about.ended = true;
  if (type == NGHTTP2_DATA) about.body += payload;
  if (type == NGHTTP2_HEADERS || type == NGHTTP2_CONTINUATION) {
    decode(about, payload, (flags & NGHTTP2_FLAG_END_HEADERS) != 0);
  }
  if (type == NGHTTP2_RST_STREAM) about.reset = number_at(payload, 0);
  if (type == NGHTTP2_WINDOW_UPDATE) about.granted += number_at(payload, 0);
  if (type == NGHTTP2_GOAWAY) goaways.emplace_back(number_at(payload, 0), number_at(payload, 4));
  if (type == NGHTTP2_SETTINGS && !ack) send(frame(NGHTTP2_SETTINGS, NGHTTP2_FLAG_ACK, 0));
  if (type == NGHTTP2_PING && ack) ++pongs_;
  if (type == NGHTTP2_PING && !ack && answers_pings) send(frame(NGHTTP2_PING, NGHTTP2_FLAG_ACK, 0, payload));
  return true;
}

void Peer::listen_until(ext::FunctionRef<bool()> done) {
  while (!done()) {
    if (!listen()) throw std::runtime_error("the server has closed the connection");
  }
}

const Received& Peer::finish(int id) {
  listen_until([&] { return received[id].ended || received[id].reset; });
  return received[id];
}

void Peer::sync() {
  // The answer to a ping overtakes what is queued with it.
  for (int round = 0; round < 2; ++round) {
    send(frame(NGHTTP2_PING, 0, 0, "01234567"));
    listen_until([&, before = pongs_] { return pongs_ > before; });
  }
}

}  // namespace weft::test
