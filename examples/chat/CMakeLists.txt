find_package(CLI11 CONFIG REQUIRED)

file(READ page.html page)
file(CONFIGURE OUTPUT page.hpp CONTENT "inline constexpr char page[] = R\"html(@page@)html\";\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html)

weft_program(example-chat SOURCES main.cpp LINK weft::http weft::actors CLI11::CLI11)
target_include_directories(example-chat SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME example-chat COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check $<TARGET_FILE:example-chat>)
set_tests_properties(example-chat PROPERTIES ENVIRONMENT NODE_PATH=/usr/share/nodejs TIMEOUT 120)
