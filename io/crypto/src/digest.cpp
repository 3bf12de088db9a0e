#include <algorithm>
#include <stdexcept>

#include <weft/io/digest.hpp>

#include <weft/io/detail/openssl.hpp>
#include <weft/io/detail/sha1.hpp>
#include <weft/io/detail/work.hpp>

namespace weft {
namespace crypto {

/// A hash or an HMAC under way.
class HashState {
 public:
  virtual ~HashState() = default;
  virtual std::unique_ptr<HashState> copy() const = 0;
  virtual void add(std::string_view data) = 0;
  /// Nothing may be added afterwards.
  virtual Digest finish() = 0;
};

namespace {

class PlainState final : public HashState {
 public:
  PlainState& start(const EVP_MD* hash) {
    check(EVP_DigestInit_ex2(context_.get(), hash, nullptr));
    return *this;
  }

  std::unique_ptr<HashState> copy() const override {
    auto twin = std::make_unique<PlainState>();
    check(EVP_MD_CTX_copy_ex(twin->context_.get(), context_.get()));
    return twin;
  }

  void add(std::string_view data) override {
    check(EVP_DigestUpdate(context_.get(), raw(data), data.size()));
  }

  Digest finish() override {
    std::array<char, Digest::max_size> bytes;
    unsigned size = 0;
    check(EVP_DigestFinal_ex(context_.get(), writable(bytes.data()), &size));
    return Digest({bytes.data(), size});
  }

 private:
  Owned<EVP_MD_CTX, EVP_MD_CTX_free> context_{check(EVP_MD_CTX_new())};
};

/// An HMAC whose hash has been looked up, to make copies of.
const EVP_MAC_CTX* prototype(Hash hash) {
  static const auto prototypes = [] {
    const Owned<EVP_MAC, EVP_MAC_free> mac(check(EVP_MAC_fetch(nullptr, "HMAC", nullptr)));
    std::array<EVP_MAC_CTX*, static_cast<std::size_t>(Hash::sha512_256) + 1> all{};
    for (std::size_t i = 0; i < all.size(); ++i) {
      const std::array parameters{digest_parameter(static_cast<Hash>(i)), OSSL_PARAM_construct_end()};
      all[i] = check(EVP_MAC_CTX_new(mac.get()));
      check(EVP_MAC_init(all[i], raw(""), 0, parameters.data()));
    }
    return all;
  }();
  return prototypes.at(static_cast<std::size_t>(hash));
}

class KeyedState final : public HashState {
 public:
  explicit KeyedState(const EVP_MAC_CTX* original) : context_(check(EVP_MAC_CTX_dup(original))) {}

  KeyedState(Hash hash, const Secret& key) : KeyedState(prototype(hash)) {
    check(EVP_MAC_init(context_.get(), raw(key.reveal()), key.size(), nullptr));
  }

  std::unique_ptr<HashState> copy() const override { return std::make_unique<KeyedState>(context_.get()); }

  void add(std::string_view data) override { check(EVP_MAC_update(context_.get(), raw(data), data.size())); }

  Digest finish() override {
    std::array<char, Digest::max_size> bytes;
    std::size_t size = 0;
    check(EVP_MAC_final(context_.get(), writable(bytes.data()), &size, bytes.size()));
    return Digest({bytes.data(), size});
  }

 private:
  Owned<EVP_MAC_CTX, EVP_MAC_CTX_free> context_;
};

void add_in_pieces(HashState& state, std::string_view data) {
  io::in_pieces(data, [&](std::string_view piece) { state.add(piece); });
}

/// Never waits, so one state serves the whole thread.
Digest at_once(const EVP_MD* hash, std::string_view data) {
  thread_local PlainState state;
  add_in_pieces(state.start(hash), data);
  return state.finish();
}

}  // namespace

Digest sha1(std::string_view data) {
  static const EVP_MD* const hash = check(EVP_MD_fetch(nullptr, "SHA1", nullptr));
  return at_once(hash, data);
}

}  // namespace crypto

Digest::Digest(std::string_view bytes) : size_(bytes.size()) {
  if (size_ > max_size)
    throw std::length_error("a digest has at most 64 bytes, not " + std::to_string(size_));
  std::ranges::copy(bytes, bytes_.begin());
}

Digest digest(Hash hash, std::string_view data) { return crypto::at_once(crypto::algorithm(hash), data); }

Digest hmac(Hash hash, const Secret& key, std::string_view data) {
  crypto::KeyedState state(hash, key);
  crypto::add_in_pieces(state, data);
  return state.finish();
}

Hasher::Hasher(Hash hash) {
  auto state = std::make_unique<crypto::PlainState>();
  state->start(crypto::algorithm(hash));
  state_ = std::move(state);
}

Hasher::Hasher(Hash hash, const Secret& key) : state_(std::make_unique<crypto::KeyedState>(hash, key)) {}

Hasher::Hasher(const Hasher& other) : state_(other.state_->copy()) {}

Hasher& Hasher::operator=(const Hasher& other) {
  if (this != &other) state_ = other.state_->copy();
  return *this;
}

Hasher::~Hasher() = default;

Hasher& Hasher::update(std::string_view data) {
  state_->add(data);
  return *this;
}

Hasher& Hasher::update_offloaded(std::string_view data) {
  if (data.size() <= io::in_place_limit(io::Cost::hash)) {
    checkpoint();
    state_->add(data);
  } else {
    state_ = offload([&] {
      auto next = state_->copy();  // so that a cancelled update leaves no trace
      crypto::add_in_pieces(*next, data);
      return next;
    });
  }
  return *this;
}

Digest Hasher::digest() const { return state_->copy()->finish(); }

}  // namespace weft
