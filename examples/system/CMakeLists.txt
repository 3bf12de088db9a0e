weft_examples(weft::system)
