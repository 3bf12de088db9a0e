weft_program(bench-codecs SOURCES codecs.cpp LINK weft::compress weft::crypto weft::system)
