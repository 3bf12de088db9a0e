weft_test(json LINK weft::io)
