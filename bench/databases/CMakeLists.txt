if(NOT TARGET weft::postgres OR NOT TARGET weft::redis)
  return()
endif()
weft_find_outside(libpq libpq problem)
weft_find_outside(hiredis hiredis problem)
weft_program(bench-postgres SOURCES postgres.cpp LINK weft::postgres weft::http ${libpq})
weft_program(bench-redis SOURCES redis.cpp LINK weft::redis weft::system ${hiredis})
# hiredis brings a macro that the shared precompiled header lacks.
set_target_properties(bench-redis PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
