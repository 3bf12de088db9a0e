weft_test(simulation LINK weft::system)
