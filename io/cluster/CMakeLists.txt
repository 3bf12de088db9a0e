weft_component(cluster SOURCES src ABOVE actors entities json crypto tls system USES libnats libssl)
# Most of the cost of each source is the headers that they share.
set_target_properties(weft_cluster PROPERTIES UNITY_BUILD "${WEFT_PRECOMPILE_HEADERS}" UNITY_BUILD_BATCH_SIZE 0)
