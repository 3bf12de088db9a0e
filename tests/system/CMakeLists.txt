weft_test(system BOTH_POLLERS LINK weft::system)
