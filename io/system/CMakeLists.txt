weft_component(system SOURCES src ABOVE net)
target_include_directories(weft_system PRIVATE ../net/src)
