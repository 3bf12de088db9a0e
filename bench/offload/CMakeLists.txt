find_package(TBB CONFIG REQUIRED COMPONENTS tbb)
weft_program(bench-parallel SOURCES parallel.cpp LINK weft::core TBB::tbb benchmark::benchmark)
