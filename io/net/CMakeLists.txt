weft_component(net SOURCES src ABOVE flow USES liburing)
