weft_program(example-retry SOURCES main.cpp LINK weft::http weft::actors)
add_test(NAME example-retry COMMAND example-retry)
