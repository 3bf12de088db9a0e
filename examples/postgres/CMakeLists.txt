if(TARGET weft::postgres)
  weft_examples(weft::postgres weft::system)
endif()
