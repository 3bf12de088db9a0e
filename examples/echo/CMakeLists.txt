weft_program(example-echo SOURCES main.cpp LINK weft::io)
add_test(NAME example-echo COMMAND example-echo)
