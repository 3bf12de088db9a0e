weft_test(io BOTH_POLLERS LINK weft::tls weft_test_certificates OpenSSL::SSL ${CMAKE_DL_LIBS})
target_include_directories(test-io PRIVATE ${PROJECT_SOURCE_DIR}/io/net/src)
