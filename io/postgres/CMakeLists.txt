weft_component(postgres SOURCES src ABOVE net USES libpq libssl)
