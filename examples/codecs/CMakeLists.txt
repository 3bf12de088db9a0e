weft_examples(weft::io)
