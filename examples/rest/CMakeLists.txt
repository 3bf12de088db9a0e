if(TARGET weft::postgres AND TARGET weft::redis AND TARGET weft::grpc)
  find_package(CLI11 CONFIG REQUIRED)
  weft_program(weft-rest SOURCES main.cpp LINK weft::grpc weft::postgres weft::redis CLI11::CLI11)
  add_test(NAME weft-rest COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check $<TARGET_FILE:weft-rest>)
  set_tests_properties(weft-rest PROPERTIES TIMEOUT 300)
endif()

weft_program(example-routing SOURCES routing.cpp LINK weft::http)
add_test(NAME example-routing COMMAND example-routing ${CMAKE_CURRENT_SOURCE_DIR})
