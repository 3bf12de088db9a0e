weft_program(bench-web SOURCES web.cpp LINK weft::http benchmark::benchmark)
