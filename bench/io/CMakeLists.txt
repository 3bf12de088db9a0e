find_package(ZLIB REQUIRED)
weft_program(bench-io SOURCES codecs.cpp tcp.cpp LINK weft::io ZLIB::ZLIB benchmark::benchmark)
