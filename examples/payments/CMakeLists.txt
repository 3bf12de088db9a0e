weft_examples(weft::http weft::testing)
