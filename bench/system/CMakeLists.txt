weft_program(bench-system SOURCES system.cpp LINK weft::system)
