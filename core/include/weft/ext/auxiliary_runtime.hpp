#pragma once

namespace weft::ext {

/// For a library that starts a runtime for its own use. `stats`, `dump` and scheduler traces pass over the
/// caller's runtime from now on, unless they are called in it. Never waits. Loops only.
void mark_runtime_auxiliary();

}  // namespace weft::ext
