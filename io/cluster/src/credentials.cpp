#include "credentials.hpp"

#include <algorithm>
#include <boost/crc.hpp>

#include <weft/cluster/errors.hpp>
#include <weft/io/fs.hpp>

namespace weft::cluster::detail {
namespace {

/// The word that follows the first line with `marker` in it, or nothing.
std::string_view word_after(std::string_view text, std::string_view marker) noexcept {
  constexpr std::string_view blanks = " \t\r\n";
  const std::size_t start = text.find_first_not_of(blanks, text.find('\n', text.find(marker)));
  text.remove_prefix(std::min(start, text.size()));
  return text.substr(0, text.find_first_of(blanks));
}

/// Nothing if there is a character outside the alphabet.
std::string from_base32(std::string_view text) {
  constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
  std::string bytes;
  std::size_t pending = 0;
  for (int bits = 0; const char c : text) {
    const std::size_t digit = alphabet.find(c);
    if (digit == std::string_view::npos) return {};
    pending = pending << 5 | digit;
    bits += 5;
    if (bits >= 8) bytes += static_cast<char>(pending >> (bits -= 8));
  }
  return bytes;
}

}  // namespace

NatsCredentials NatsCredentials::read(const std::string& path) {
  constexpr std::size_t longest = std::size_t{1} << 20;
  const Bytes text = fs::read(path, longest);
  const std::string_view jwt = word_after(text, " JWT---");
  if (jwt.empty() || jwt.starts_with('-')) throw ConnectFailed(path + " has no user's JWT");
  // Two bytes say what kind of key it is, and a checksum of two follows it.
  const std::string_view spelled = word_after(text, " SEED---");
  const std::string seed = from_base32(spelled);
  if (!spelled.starts_with("SU") || seed.size() != 2 + 32 + 2)
    throw ConnectFailed(path + " has no user's seed");
  boost::crc_xmodem_t checksum;
  checksum.process_bytes(seed.data(), 2 + 32);
  if (checksum() != (static_cast<unsigned char>(seed[34]) | static_cast<unsigned char>(seed[35]) << 8))
    throw ConnectFailed(path + " has a seed that is mistyped");
  return {std::string(jwt), SigningKey(Secret(std::string_view(seed).substr(2, 32)))};
}

}  // namespace weft::cluster::detail
