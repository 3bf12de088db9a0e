weft_test(streams LINK weft::actors weft::flow_testing)
