weft_examples(weft::compress weft::crypto)
