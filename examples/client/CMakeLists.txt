weft_examples(weft::weft)
