weft_sources(sources .)
weft_program(bench-workloads SOURCES ${sources} LINK weft::actors)
