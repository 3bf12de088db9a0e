weft_library(actors src)
target_link_libraries(weft_actors PUBLIC weft::core)
# Pairing two pointers in a vector register to store them lengthens the path of every message.
target_compile_options(weft_actors PRIVATE -fno-tree-slp-vectorize)
weft_needs(actors ABOVE core)
weft_describe_to_debugger(src/actor/survey.cpp)
