if(NOT TARGET weft::redis)
  return()
endif()
weft_test(redis BOTH_POLLERS LINK weft::redis weft::system weft_test_certificates)
