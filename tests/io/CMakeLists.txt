weft_test(io BOTH_POLLERS LINK weft::io)
