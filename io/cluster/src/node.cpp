#include <weft/cluster/node.hpp>

#include <weft/cancel.hpp>
#include <weft/ext/real_io.hpp>
#include <weft/io/fs.hpp>
#include <weft/log.hpp>

#include "address.hpp"
#include "route.hpp"

namespace weft::cluster {
namespace {

using namespace std::chrono_literals;

NodeOptions checked(NodeOptions options) {
  ext::require_real_io("connect to a broker");
  // Given no host, nats.c would choose one.
  const auto lacks_host = [](std::string_view broker) {
    const std::string host = detail::BrokerAddress(broker).host;
    return host.empty() || host.starts_with(':') || host.find_first_of(", \t\r\n") != std::string::npos;
  };
  if (options.brokers.empty() || std::ranges::any_of(options.brokers, lacks_host)) {
    throw std::invalid_argument("a node needs a list of brokers, each one address such as nats://host:4222");
  }
  if (options.lease.length() < 100ms || options.lease.length() > 1h) {
    throw std::invalid_argument("a node's lease is from 100 ms to an hour");
  }
  detail::check_name(options.space);
  for (const Carried& key : options.context) {
    detail::check_name(key.name);
    if (std::ranges::count(options.context, key.name, &Carried::name) > 1) {
      throw std::invalid_argument("two context keys are carried as '" + key.name + "'");
    }
  }
  if (options.tls && options.tls->identity) {
    tls::Identity& identity = *options.tls->identity;
    if (!identity.password.empty()) throw std::invalid_argument("nats.c cannot read an encrypted key");
    // nats.c takes two files or two texts, but not one of each.
    if (identity.chain.is_file != identity.key.is_file) {
      tls::Pem& file = identity.key.is_file ? identity.key : identity.chain;
      file = tls::Pem::text(std::string(fs::read(file.source)));
    }
  }
  return options;
}

}  // namespace

void detail::check_name(std::string_view name) {
  if (is_plain(name, "_-.") && name.size() <= 100 && !name.starts_with('.') && !name.ends_with('.') &&
      name.find("..") == std::string_view::npos) {
    return;
  }
  throw std::invalid_argument(
      std::string(json::write(name.substr(0, 120), {.replace_invalid_utf8 = true})) +
      " is no name: it has up to 100 letters, digits, _ and -, in parts that dots join");
}

std::string detail::shard_name(std::string_view name, std::size_t shard, std::size_t shards) {
  check_name(name);
  if (shard >= shards || shards > 65536) {
    throw std::invalid_argument("a name has from 1 to 65,536 shards, which count from 0");
  }
  return std::string(name) + '.' + std::to_string(shard) + "-of-" + std::to_string(shards);
}

// FNV-1a, whose low bits mix poorly, with its halves folded together.
std::size_t detail::shard_of(std::string_view key, std::size_t shards) noexcept {
  std::uint32_t hash = 2166136261;
  for (const char byte : key) hash = (hash ^ static_cast<unsigned char>(byte)) * 16777619;
  return (hash ^ (hash >> 16)) % std::max<std::size_t>(shards, 1);
}

Node::Node(NodeOptions options)
    : transport_(std::make_shared<detail::NodeTransport>(checked(std::move(options)))) {
  transport_->start();
}

Node::~Node() {
  {
    const detail::NodeTransport::Lock lock(*transport_);
    for (const auto& [name, route] : transport_->routes)
      static_cast<detail::RemoteRoute&>(*route).close_links();
  }
  try {
    shield([&] { with_timeout(transport_->options().lease, [&] { flush(); }); });
  } catch (const std::exception&) {
    log(LogLevel::warning, "cluster: the node has closed without a broker, so its last messages may be lost");
  }
  transport_->close();
}

void Node::flush() const { transport_->flush(); }

bool Node::connected() const {
  const detail::NodeTransport::Lock lock(*transport_);
  return transport_->connected();
}

}  // namespace weft::cluster
