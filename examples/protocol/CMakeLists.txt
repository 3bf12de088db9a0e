weft_examples(weft::net)
