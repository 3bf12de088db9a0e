weft_test(web LINK weft::http weft::actors)
