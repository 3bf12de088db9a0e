// A provider's public keys (RFC 7517). They are immutable, so any threads may use them at once.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::http::tokens {

/// A key, with the one algorithm that it may be used for.
struct PublicKey {
  /// Whether a token's header may mean this key. A key or a token without an id fits any.
  bool fits(std::string_view its_id, std::string_view its_algorithm) const noexcept;

  std::string id;
  std::string_view algorithm;
  std::string material;  ///< Only to be compared.
  std::function<bool(std::string_view message, std::string_view signature)> verify;
};

/// Whether a key can have this algorithm.
bool is_supported(std::string_view algorithm) noexcept;

class KeySet {
 public:
  /// Leaves out each key that is not for signatures, is of an unknown kind, is weak or is malformed. Throws
  /// `CorruptData` if the text is no key set, or has too many keys.
  explicit KeySet(std::string_view jwks);

  const std::vector<PublicKey>& keys() const noexcept { return keys_; }

  /// Whether both have the same keys, in any order.
  bool operator==(const KeySet& other) const;

 private:
  std::vector<PublicKey> keys_;
};

}  // namespace weft::http::tokens
