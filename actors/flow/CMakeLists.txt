weft_component(flow SOURCES src ABOVE core)
weft_component(flow_testing SOURCES testing ABOVE flow SEPARATE testing)
