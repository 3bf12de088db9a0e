weft_component(system SOURCES src ABOVE net)
