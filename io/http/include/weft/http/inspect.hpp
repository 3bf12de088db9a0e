// A runtime's insides, over HTTP. They show names, files and addresses, so keep them from the public: on a
// server of their own on loopback, or behind a filter.
#pragma once

#include <weft/http/router.hpp>

namespace weft::http {

/// A handler that answers with `to_prometheus(stats())`: `routes.get("/metrics", http::prometheus)`. It waits
/// as `stats` does.
Response prometheus(Request& request);

/// A page that shows the loops, the pools, the busiest actors and the fullest mailboxes as they change, with
/// links to a dump and a trace: `routes.mount("/inspect", http::live_page())`. It loads nothing from
/// elsewhere.
Router live_page();

}  // namespace weft::http
