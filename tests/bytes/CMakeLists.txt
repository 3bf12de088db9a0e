weft_test(bytes LINK weft::io)
