weft_test(tokens LINK weft::http weft_test_certificates)
target_compile_definitions(test-tokens PRIVATE TOKEN_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases.js")
