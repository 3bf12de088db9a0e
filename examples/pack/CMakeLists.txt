find_package(CLI11 CONFIG REQUIRED)
weft_program(weft-pack SOURCES main.cpp LINK weft::compress weft::crypto weft::system CLI11::CLI11)
# Its own code only parses the command line and joins the stages, and CLI11 is slow to optimize.
target_compile_options(weft-pack PRIVATE $<$<CONFIG:Release>:-Og>)
add_test(NAME weft-pack COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check $<TARGET_FILE:weft-pack>)
