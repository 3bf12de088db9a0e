weft_test(websocket BOTH_POLLERS LINK weft::http weft_test_certificates)
target_compile_definitions(test-websocket PRIVATE WEFT_CLIENT="${CMAKE_CURRENT_SOURCE_DIR}/client.js"
                                                  WEFT_SERVER="${CMAKE_CURRENT_SOURCE_DIR}/server.js")
