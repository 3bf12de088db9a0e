if(NOT TARGET weft::grpc)
  return()
endif()
weft_grpc_library(test-grpc-protos protos/interop.proto protos/health.proto IMPORT_DIRS protos)
target_compile_options(test-grpc-protos PRIVATE $<$<CONFIG:Release>:-Og>)
weft_test(grpc BOTH_POLLERS LINK test-grpc-protos weft_test_certificates)
set_source_files_properties(interop_test.cpp PROPERTIES
  COMPILE_DEFINITIONS WEFT_GRPC_PEER="${CMAKE_CURRENT_SOURCE_DIR}/peer.py")
