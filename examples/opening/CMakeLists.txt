# It serves a fixed port for ever, so .ci/check-package runs it, and CTest does not.
weft_program(example-opening SOURCES main.cpp LINK weft::http weft::actors)
