if(NOT TARGET weft::cluster)
  return()
endif()
# The node has a thread of its own, so the poller makes no difference.
weft_test(cluster LINK weft::cluster weft_test_certificates)
set_source_files_properties(wire_test.cpp PROPERTIES
  COMPILE_DEFINITIONS WEFT_STORES="${CMAKE_CURRENT_SOURCE_DIR}/stores")

# It bounds memory, which a sanitizer inflates.
if(CMAKE_BUILD_TYPE STREQUAL Release)
  weft_program(test-cluster-faults SOURCES faults/main.cpp LINK weft::cluster)
  target_include_directories(test-cluster-faults PRIVATE ${PROJECT_SOURCE_DIR}/examples)
  target_compile_options(test-cluster-faults PRIVATE -Og)
  add_test(NAME cluster-faults COMMAND test-cluster-faults)
  set_tests_properties(cluster-faults PROPERTIES TIMEOUT 600 RUN_SERIAL ON)
endif()
