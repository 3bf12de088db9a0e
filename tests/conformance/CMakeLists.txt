# It is loaded into `node`, which has no sanitizer's runtime.
add_library(weft_virtual_clock MODULE peers/virtual_clock.cpp)
target_compile_options(weft_virtual_clock PRIVATE -fno-sanitize=all)
target_link_options(weft_virtual_clock PRIVATE -fno-sanitize=all)
weft_set_warnings(weft_virtual_clock)

weft_test(conformance LINK weft::core)
add_dependencies(test-conformance weft_virtual_clock)
target_compile_definitions(test-conformance PRIVATE
  WEFT_PEERS="${CMAKE_CURRENT_SOURCE_DIR}/peers" WEFT_VIRTUAL_CLOCK="$<TARGET_FILE:weft_virtual_clock>")
