if(NOT TARGET weft::asio)
  return()
endif()
weft_examples(weft::asio)
