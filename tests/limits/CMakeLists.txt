# It caps and measures memory, which a sanitizer would upset.
if(CMAKE_BUILD_TYPE STREQUAL Release)
  weft_test(limits LINK weft::http weft::actors)
endif()
