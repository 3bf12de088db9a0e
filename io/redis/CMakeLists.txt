weft_component(redis SOURCES src ABOVE net USES hiredis)
# hiredis brings a macro that the shared precompiled header lacks.
set_target_properties(weft_redis PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
