find_package(CLI11 CONFIG REQUIRED)
weft_program(weft-server SOURCES main.cpp LINK weft::http weft::actors CLI11::CLI11)
add_test(NAME weft-server COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check $<TARGET_FILE:weft-server>)

weft_program(example-streams SOURCES streams.cpp LINK weft::http)
add_test(NAME example-streams COMMAND example-streams)
