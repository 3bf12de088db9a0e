weft_test(http BOTH_POLLERS LINK weft::http weft::actors weft_test_certificates)
target_include_directories(test-http PRIVATE ${PROJECT_SOURCE_DIR}/io/http/src)
