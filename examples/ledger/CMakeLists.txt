if(NOT TARGET weft::entities)
  return()
endif()
weft_program(example-entity SOURCES entity.cpp LINK weft::entities)
add_test(NAME example-entity COMMAND example-entity)

find_package(CLI11 CONFIG REQUIRED)
weft_program(weft-ledger SOURCES main.cpp LINK weft::http weft::entities CLI11::CLI11)
