weft_test(json LINK weft::json weft::regex)
