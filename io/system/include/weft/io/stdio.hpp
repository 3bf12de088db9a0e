// The standard streams, whether they are terminals, pipes, sockets or files. Their flags are left as other
// processes expect them.
//
// All calls in a runtime give handles to the same three streams, which use the descriptors as they were at
// the first call. Closing one leaves descriptor 0, 1 or 2 open. Each function is for loops only, may wait,
// and throws `std::system_error` if the process was started without that stream.
#pragma once

#include <weft/io/byte_stream.hpp>

namespace weft {

/// It reads only while a caller is waiting. A cancelled read returns at once.
ByteStream standard_input();

/// What is written leaves once the writer waits, and before `run` returns. Flush before writing through
/// `printf` or calling `exit`. If the reader has gone, the result is an exception and no `SIGPIPE`.
ByteStream standard_output();

/// As `standard_output`, but each write also flushes.
ByteStream standard_error();

}  // namespace weft
