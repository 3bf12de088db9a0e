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

std::string record_subject(std::string_view prefix, std::string_view key) {
  std::string subject;
  subject.reserve(prefix.size() + 4 + key.size());
  subject.append(prefix).append(std::to_string(shard_of_key(key))).append(1, '.').append(escape_key(key));
  return subject;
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
  if (has('r')) body.recap = text.substr(end + 1 + size);
  return body;
}

RecordBody RecordBody::of(const storage::Append& append) noexcept {
  return {.previous = (append.previous & holds_nothing) != 0 ? 0 : append.previous,
          .has_outgoing = append.has_outgoing,
          .discards = append.snapshot && (append.discards_history || append.erases),
          .erased = append.erases,
          .lines = append.lines,
          .snapshot = append.snapshot};
}

std::string RecordBody::write() const {
  const std::string_view earlier = snapshot.value_or(recap.value_or(""));
  std::string text;
  text.reserve(48 + lines.size() + earlier.size());
  for (const std::uint64_t number : {record_version, previous, std::uint64_t{lines.size()}})
    text.append(std::to_string(number)) += ' ';
  if (has_outgoing) text += 'o';
  if (discards) text += 'd';
  if (erased) text += 'e';
  if (snapshot) text += 's';
  if (recap) text += 'r';
  text.append(1, '\n').append(lines).append(earlier);
  return text;
}

}  // namespace weft::cluster::detail
