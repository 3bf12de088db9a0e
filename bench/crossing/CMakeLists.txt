weft_program(bench-crossing SOURCES crossing.cpp)
