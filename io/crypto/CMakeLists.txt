weft_component(crypto SOURCES src ABOVE core USES libcrypto)
