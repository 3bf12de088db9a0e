weft_test(proxy BOTH_POLLERS LINK weft::http weft_test_certificates)
target_sources(test-proxy PRIVATE ../http/client.cpp)
target_compile_definitions(test-proxy PRIVATE NGINX="${NGINX}" NGHTTPD="${NGHTTPD}")
