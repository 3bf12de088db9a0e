weft_program(bench-websocket SOURCES server.cpp LINK weft::http)
weft_program(bench-websocket-load SOURCES load.cpp)
