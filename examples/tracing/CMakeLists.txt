weft_program(example-tracing SOURCES main.cpp LINK weft::http weft::actors)
# There is no collector to send to.
add_test(NAME example-tracing COMMAND example-tracing)
set_tests_properties(example-tracing PROPERTIES ENVIRONMENT OTEL_SDK_DISABLED=true PASS_REGULAR_EXPRESSION "in stock: 3")
