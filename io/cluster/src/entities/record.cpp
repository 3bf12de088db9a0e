#include "record.hpp"

#include <charconv>

#include <weft/cluster/remote.hpp>

namespace weft::cluster::detail {
namespace {

constexpr std::uint64_t record_version = 1;

/// Cuts a number and the space after it from the front of `text`.
bool cut_number(std::string_view& text, std::uint64_t& number) noexcept {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end == text.end() || *end != ' ') return false;
  text = {end + 1, text.end()};
  return true;
}

}  // namespace

std::size_t shard_of_key(std::string_view key) noexcept { return shard_of(key, entity_shards); }

std::string escape_key(std::string_view key) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string escaped;
  for (const char& each : key) {
    const auto byte = static_cast<unsigned char>(each);
    is_plain({&each, 1}, "_-") ? escaped += each : escaped += {'%', digits[byte / 16], digits[byte % 16]};
  }
  return escaped;
}

std::string unescape_key(std::string_view escaped) {
  std::string key;
  for (std::size_t at = 0; at < escaped.size(); ++at) {
    auto byte = static_cast<unsigned char>(escaped[at]);
    if (byte == '%') {
      const std::string_view digits = escaped.substr(at + 1, 2);
      std::from_chars(digits.begin(), digits.end(), byte, 16);
      at += 2;
    }
    key += static_cast<char>(byte);
  }
  return key;
}

std::optional<RecordBody> RecordBody::parse(std::string_view text) {
  std::uint64_t version = 0;
  if (!cut_number(text, version)) return std::nullopt;
  if (version > record_version)
    throw entities::StoreError("a record has version " + std::to_string(version) +
                               " of the format, which is too new");
  RecordBody body;
  std::uint64_t size = 0;
  if (!cut_number(text, body.previous) || !cut_number(text, size)) return std::nullopt;
  const std::size_t end = text.find('\n');
  if (end == std::string_view::npos || size > text.size() - end - 1) return std::nullopt;
  const auto has = [&](char flag) { return text.substr(0, end).find(flag) != std::string_view::npos; };
  body.has_outgoing = has('o');
  body.discards = has('d');
  body.erased = has('e');
  body.lines = text.substr(end + 1, size);
  if (has('s')) body.snapshot = text.substr(end + 1 + size);
  return body;
}

std::string RecordBody::write() const {
  std::string text;
  text.reserve(48 + lines.size() + snapshot.value_or("").size());
  for (const std::uint64_t number : {record_version, previous, std::uint64_t{lines.size()}})
    text.append(std::to_string(number)) += ' ';
  if (has_outgoing) text += 'o';
  if (discards) text += 'd';
  if (erased) text += 'e';
  if (snapshot) text += 's';
  text.append(1, '\n').append(lines).append(snapshot.value_or(""));
  return text;
}

}  // namespace weft::cluster::detail
