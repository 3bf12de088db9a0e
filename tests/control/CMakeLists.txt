weft_test(control LINK weft::core)
