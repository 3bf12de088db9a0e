weft_component(redis SOURCES src ABOVE net USES hiredis)
# Most of the cost of each source is the headers that they share.
set_target_properties(weft_redis PROPERTIES UNITY_BUILD "${WEFT_PRECOMPILE_HEADERS}" UNITY_BUILD_BATCH_SIZE 0)
# hiredis brings a macro that the shared precompiled header lacks.
set_target_properties(weft_redis PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
