weft_test(inspect LINK weft::actors)
