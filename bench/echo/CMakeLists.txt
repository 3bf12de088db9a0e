weft_program(bench-echo SOURCES server.cpp LINK weft::io)
weft_program(bench-echo-load SOURCES load.cpp)
