weft_component(regex SOURCES src ABOVE core USES re2)
