# Pairing two pointers in a vector register to store them lengthens the path of every message.
weft_component(actors SOURCES src ABOVE flow OPTIONS -fno-tree-slp-vectorize SEPARATE src/actor)
weft_describe_to_debugger(src/actor/inspect.cpp)
