find_package(CLI11 CONFIG REQUIRED)
weft_program(spider SOURCES main.cpp crawl.cpp links.cpp names.cpp LINK weft::http CLI11::CLI11)
add_test(NAME spider COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check $<TARGET_FILE:spider>)
