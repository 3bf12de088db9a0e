weft_program(bench-web SOURCES web.cpp LINK weft::weft benchmark::benchmark)
