if(NOT TARGET weft::postgres)
  return()
endif()
weft_test(postgres BOTH_POLLERS LINK weft::postgres weft::system weft_test_certificates)
