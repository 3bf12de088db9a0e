weft_program(bench-client SOURCES client.cpp LINK weft::http)
