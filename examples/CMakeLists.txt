# weft_examples(TARGET...) makes a program and a test, example-<name>, of each source in the calling folder.
function(weft_examples)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    string(REPLACE _ - name example-${name})
    weft_program(${name} SOURCES ${source} LINK ${ARGN})
    add_test(NAME ${name} COMMAND ${name})
  endforeach()
endfunction()

weft_add_folders()
