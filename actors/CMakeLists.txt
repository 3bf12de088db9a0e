weft_library(actors src)
target_link_libraries(weft_actors PUBLIC weft::core)
weft_needs(actors ABOVE core)
weft_describe_to_debugger(src/actor/survey.cpp)
