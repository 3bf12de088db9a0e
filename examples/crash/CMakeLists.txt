weft_examples(weft::testing weft::system)
