weft_program(example-operations SOURCES main.cpp LINK weft::http weft::actors)
foreach(part metrics page gdb)
  add_test(NAME example-operations-${part}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${part} $<TARGET_FILE:example-operations>)
  set_tests_properties(example-operations-${part} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()

find_package(spdlog CONFIG QUIET)
if(spdlog_FOUND)
  add_executable(example-spdlog spdlog.cpp)
  set_target_properties(example-spdlog PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_link_libraries(example-spdlog PRIVATE weft::core spdlog::spdlog)
  weft_set_warnings(example-spdlog)
  add_test(NAME example-spdlog COMMAND example-spdlog)
  set_tests_properties(example-spdlog PROPERTIES
    PASS_REGULAR_EXPRESSION "\\[warning\\] message=\"running late\" order=7 minutes=5\n")
endif()
