weft_test(http BOTH_POLLERS LINK weft::http)
