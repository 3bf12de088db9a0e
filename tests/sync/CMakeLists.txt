weft_test(sync LINK weft::core)
