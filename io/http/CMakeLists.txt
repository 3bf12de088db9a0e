weft_component(http SOURCES src ABOVE tls system json compress crypto USES boost libssl zlib libidn2 libnghttp2
  SEPARATE src/h1 src/h2 src/routing)
