#pragma once

#include <weft/io/ext/transport.hpp>

namespace weft::io {

/// A transport whose queues are open to a protocol that is a separate object. The subclass passes its events
/// on to that protocol.
class ProtocolTransport : public Transport {
 public:
  using Transport::high_water;

  using Transport::input;
  using Transport::input_ended;
  using Transport::input_error;
  using Transport::receive_up_to;

  using Transport::end_output;
  using Transport::linger;
  using Transport::output;
  using Transport::output_error;
  using Transport::send_output;

  using Transport::reset;
  using Transport::secure;

 protected:
  using Transport::Transport;
  ~ProtocolTransport() = default;
};

}  // namespace weft::io
