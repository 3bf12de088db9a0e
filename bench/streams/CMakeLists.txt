weft_program(bench-streams SOURCES streams.cpp LINK weft::flow benchmark::benchmark)
