weft_test(streams LINK weft::actors)
