foreach(step 1 2 3 4)
  weft_program(example-tutorial-${step} SOURCES step${step}.cpp LINK weft::actors $<$<EQUAL:${step},4>:weft::http>)
  add_test(NAME example-tutorial-${step}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${step} $<TARGET_FILE:example-tutorial-${step}>)
endforeach()
