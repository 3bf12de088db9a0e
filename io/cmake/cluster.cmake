# weft::cluster is built where nats.c is installed, and nothing else depends on it.
pkg_check_modules(libnats QUIET libnats>=3.4)
option(WEFT_BUILD_CLUSTER "Build weft::cluster, which needs nats.c" ${libnats_FOUND})
if(NOT WEFT_BUILD_CLUSTER)
  message(STATUS "weft::cluster is left out. It needs nats.c 3.4 and -DWEFT_BUILD_CLUSTER=ON.")
  return()
endif()
pkg_check_modules(libnats REQUIRED IMPORTED_TARGET GLOBAL libnats>=3.4)

weft_library(cluster src/cluster)
target_link_libraries(weft_cluster PUBLIC weft::io PRIVATE PkgConfig::libnats)
# Most of the cost of each source is the headers that they share.
set_target_properties(weft_cluster PROPERTIES UNITY_BUILD ${WEFT_PRECOMPILE_HEADERS} UNITY_BUILD_BATCH_SIZE 0)
