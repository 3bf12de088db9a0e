weft_test(web LINK weft::weft)
