weft_examples(weft::testing)
