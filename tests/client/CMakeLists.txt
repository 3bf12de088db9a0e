weft_test(client BOTH_POLLERS LINK weft::http weft_test_certificates)
target_compile_definitions(test-client PRIVATE HTTP2_SERVER="${CMAKE_CURRENT_SOURCE_DIR}/http2.js")
target_compile_definitions(test-client PRIVATE NGINX="${NGINX}" NGHTTPD="${NGHTTPD}")
target_include_directories(test-client PRIVATE ${PROJECT_SOURCE_DIR}/io/http/src)
