weft_examples(weft::actors)
