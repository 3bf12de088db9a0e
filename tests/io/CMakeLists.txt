weft_test(io BOTH_POLLERS LINK weft::io weft_test_certificates)
target_include_directories(test-io PRIVATE ${PROJECT_SOURCE_DIR}/io/src)
