weft_component(entities SOURCES src ABOVE actors json USES sqlite)
# Most of the cost of each source is the headers that they share.
set_target_properties(weft_entities PROPERTIES UNITY_BUILD "${WEFT_PRECOMPILE_HEADERS}" UNITY_BUILD_BATCH_SIZE 0)
