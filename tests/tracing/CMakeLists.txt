weft_test(tracing LINK weft::http weft::actors)
