# It caps and measures memory, which a sanitizer would upset.
if(CMAKE_BUILD_TYPE STREQUAL Release)
  weft_program(test-soak-server SOURCES server.cpp LINK weft::http weft::actors)
  add_test(NAME soak COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run --server $<TARGET_FILE:test-soak-server>)
  set_tests_properties(soak PROPERTIES TIMEOUT 600)
endif()
