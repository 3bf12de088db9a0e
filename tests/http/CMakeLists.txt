weft_test(http BOTH_POLLERS LINK weft::http weft_test_certificates)
