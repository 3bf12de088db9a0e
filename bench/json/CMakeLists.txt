weft_program(bench-json SOURCES json.cpp LINK weft::json weft::regex weft::system)
