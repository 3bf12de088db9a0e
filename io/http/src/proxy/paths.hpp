// Keeps a request from passing a guard here as one path, and being served by the upstream as another.
//
// The upstream gets the target as the client wrote it, and servers differ in how they read one. nginx decodes
// "%2F" and merges slashes, Tomcat drops ";" parameters, Windows takes a backslash for a slash, a URL parser
// takes "//host" for a host, and Express ignores case and a last slash. So every such reading of the path is
// routed too, and the request is refused if one of them belongs to another route.
//
// A filter may guard by the path as well, but it cannot be asked about another reading. So behind a filter, a
// path must have no reading with other segments than the filter saw.
#pragma once

#include <weft/http/request.hpp>

namespace weft::http {

class HandlerOwner;

/// Throws `Error` with 400 if the path is ambiguous. `call` is null outside a handler, and `strict` is
/// `ProxyOptions::strict_paths`.
void check_path(const Request& request, const HandlerOwner* call, bool strict);

}  // namespace weft::http
