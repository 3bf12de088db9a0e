weft_component(tls SOURCES src ABOVE net crypto USES libssl)
target_include_directories(weft_tls PRIVATE ../net/src)
