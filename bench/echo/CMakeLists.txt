weft_program(bench-echo SOURCES server.cpp LINK weft::net)
