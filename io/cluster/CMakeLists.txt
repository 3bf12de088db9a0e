weft_component(cluster SOURCES src ABOVE actors entities json crypto tls system USES libnats libssl)
