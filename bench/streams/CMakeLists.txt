weft_program(bench-streams SOURCES streams.cpp LINK weft::actors benchmark::benchmark)
