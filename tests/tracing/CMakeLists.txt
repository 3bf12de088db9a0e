weft_test(tracing LINK weft::http weft::actors weft_test_certificates)
