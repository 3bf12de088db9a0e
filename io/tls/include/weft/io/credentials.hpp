// What TLS proves and checks identities with.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

namespace weft::io {
class TlsContext;
}

namespace weft::tls {

enum class Cause : std::uint8_t {
  expired,          ///< The peer's certificate has expired, or is not valid yet.
  wrong_name,       ///< It is for another host.
  unknown_issuer,   ///< No trusted root has signed it.
  bad_certificate,  ///< It is missing, or something else is wrong with it.
  refused,          ///< The peer has ended the connection with an alert.
  truncated,        ///< The connection ended without the peer's `close_notify`, so data may be missing.
  protocol,         ///< The peer sent what is not TLS, or has nothing in common with this end.
  key_mismatch,     ///< A private key is not that of its certificate.
  bad_pem,          ///< A certificate or a key cannot be read or used.
};

/// A failure of TLS itself. Its code is `std::errc::protocol_error`.
class Error : public std::system_error {
 public:
  Error(Cause cause, const std::string& text)
      : std::system_error(std::make_error_code(std::errc::protocol_error)), text_(text), cause_(cause) {}

  const char* what() const noexcept override { return text_.what(); }
  Cause cause() const noexcept { return cause_; }

 private:
  std::runtime_error text_;  ///< A string whose copies cannot throw.
  Cause cause_;
};

/// Certificates or a key in PEM form.
struct Pem {
  static Pem file(std::string path) { return {.source = std::move(path), .is_file = true}; }
  static Pem text(std::string text) { return {.source = std::move(text), .is_file = false}; }

  std::string source;
  bool is_file = false;
};

struct Identity {
  /// The certificate, and then those of its intermediate issuers.
  Pem chain;
  /// It may be in the same file.
  Pem key;
  /// For an encrypted key.
  std::string password{};
};

/// Whom a peer's verified certificate names.
struct Certificate {
  /// In the form of RFC 2253, such as "CN=alice,O=Example".
  std::string subject{};

  // The subject's alternative names, by kind.
  std::vector<std::string> dns_names{};
  std::vector<std::string> ip_addresses{};
  std::vector<std::string> emails{};
  std::vector<std::string> uris{};  ///< Such as a SPIFFE ID.
};

struct ServerOptions {
  /// A client gets the one for the name that it asks for, or else the first.
  std::vector<Identity> certificates;
  /// If this is set, clients are asked for a certificate that one of these roots has signed.
  std::optional<Pem> client_roots{};
  /// Whether a client that is asked and shows none is refused.
  bool require_client_certificate = true;
};

/// A server's certificates and keys. Copies share them. Any thread, and any runtime.
class Credentials {
 public:
  /// Waits while they are loaded on the blocking pool. Throws `Error`, or `std::system_error` for a file that
  /// cannot be opened. Cancelling calls off a load that has not begun.
  explicit Credentials(ServerOptions options);
  Credentials(const Credentials&) = default;
  Credentials& operator=(const Credentials&) = default;

  /// Reads the files again, for the handshakes of every copy from now on. It waits and throws as the
  /// constructor does, and if it throws, nothing has changed.
  void reload() const;

 private:
  friend class io::TlsContext;
  struct State;

  std::shared_ptr<State> state_;
};

struct TrustOptions {
  /// The roots to trust in place of the system's.
  std::optional<Pem> roots{};
  /// What to show a server that asks for a certificate.
  std::optional<Identity> identity{};
  /// False accepts any certificate for any name, and so any impostor.
  bool verify = true;
};

/// Whom a client believes, and who it says it is. Make one and keep it: copies share what it has loaded. Any
/// thread, and any runtime.
class Trust {
 public:
  /// The system's roots, which the process's first connection loads on the blocking pool. Never waits.
  Trust() = default;

  /// These wait and throw as the constructor of `Credentials` does.
  explicit Trust(const TrustOptions& options);
  explicit Trust(Pem roots) : Trust(TrustOptions{.roots = std::move(roots)}) {}

  // No move, which would leave one that trusts other roots.
  Trust(const Trust&) = default;
  Trust& operator=(const Trust&) = default;

 private:
  friend class io::TlsContext;

  std::shared_ptr<const io::TlsContext> context_;
};

}  // namespace weft::tls
