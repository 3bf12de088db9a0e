weft_program(bench-json SOURCES json.cpp LINK weft::io)
