find_package(benchmark CONFIG REQUIRED)

weft_add_folders()

add_test(NAME bench-suite
  COMMAND python3 -B -m unittest discover -s suite/tests -t .
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(bench-suite PROPERTIES ENVIRONMENT WEFT_TREE=${PROJECT_BINARY_DIR} TIMEOUT 600)
