weft_examples(weft::core)
