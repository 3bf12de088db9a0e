find_package(benchmark CONFIG REQUIRED)
weft_program(bench-core SOURCES core.cpp LINK weft::core benchmark::benchmark)
