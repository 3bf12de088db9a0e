weft_program(bench-load-echo SOURCES echo.cpp)
weft_program(bench-load-rate SOURCES rate.cpp)
weft_program(bench-load-service SOURCES service.cpp)
weft_program(bench-load-websocket SOURCES websocket.cpp)
