weft_program(bench-simulation SOURCES simulation.cpp LINK weft::http weft::testing benchmark::benchmark_main)
