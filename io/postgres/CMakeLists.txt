weft_component(postgres SOURCES src ABOVE net USES libpq libssl)
# Most of the cost of each source is the headers that they share.
set_target_properties(weft_postgres PROPERTIES UNITY_BUILD "${WEFT_PRECOMPILE_HEADERS}" UNITY_BUILD_BATCH_SIZE 0)
