weft_test(inspect LINK weft::actors)
if(WEFT_BACKTRACE_HEADER)
  target_compile_definitions(test-inspect PRIVATE WEFT_NAMES_FUNCTIONS)
endif()
