weft_component(asio ABOVE core EXPOSES boost)
