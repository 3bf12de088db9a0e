weft_program(bench-codecs SOURCES codecs.cpp LINK weft::io)
