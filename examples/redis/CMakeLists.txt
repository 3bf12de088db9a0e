if(TARGET weft::redis)
  weft_examples(weft::redis weft::system)
endif()
