#pragma once

#include <weft/metrics.hpp>

namespace weft::cluster::detail {

struct Counters {
  metrics::Counter sent{"weft_cluster_sent_total",
                        "Messages and items that were queued for other processes."};
  metrics::Counter received{"weft_cluster_received_total",
                            "Messages and items that came from other processes."};
  metrics::Counter stored{"weft_cluster_stored_total", "Messages that were stored in a durable mailbox."};
  metrics::Counter redelivered{"weft_cluster_redelivered_total",
                               "Durable messages that came more than once."};
  metrics::Counter lost{"weft_cluster_lost_total", "Messages that a link's receiver found to be missing."};
  metrics::Counter undelivered{"weft_cluster_undelivered_total", "Messages that became dead letters."};
  metrics::Counter expired{"weft_cluster_expired_total", "Asks that came, and ran out of time here."};
  metrics::Counter credit_waits{"weft_cluster_credit_waits_total", "Times that a sender waited for credit."};
  metrics::Counter peers_lost{"weft_cluster_peers_lost_total", "Links that ended without being closed."};
  metrics::Counter reconnects{"weft_cluster_reconnects_total", "Connections that replaced a broken one."};
  metrics::Gauge connections{"weft_cluster_connections", "Nodes that have a broker."};
};

inline const Counters& counters() {
  static const Counters all;
  return all;
}

}  // namespace weft::cluster::detail
