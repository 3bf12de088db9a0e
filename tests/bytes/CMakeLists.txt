weft_test(bytes LINK weft::flow)
