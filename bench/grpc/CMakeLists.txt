if(TARGET weft::grpc)
  weft_program(bench-grpc SOURCES grpc.cpp LINK weft::grpc)
endif()
