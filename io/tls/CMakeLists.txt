weft_component(tls SOURCES src ABOVE net crypto USES libssl)
