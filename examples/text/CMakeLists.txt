weft_examples(weft::json weft::regex)
