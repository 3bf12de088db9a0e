weft_examples(weft::http)
