weft_program(bench-io SOURCES tcp.cpp LINK weft::io benchmark::benchmark)
