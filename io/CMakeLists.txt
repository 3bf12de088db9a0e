include(cmake/dependencies.cmake)

weft_library(io src/bytes src/poll src/net src/tls src/system src/crypto src/deflate src/json src/regex)
target_link_libraries(weft_io
  PUBLIC weft::actors Boost::headers
  PRIVATE PkgConfig::liburing OpenSSL::SSL PkgConfig::libdeflate ZLIB::ZLIB simdjson::simdjson PkgConfig::re2)
weft_needs(io ABOVE actors MODULES liburing openssl libdeflate zlib simdjson re2
  DEBIAN pkgconf libboost1.81-dev liburing-dev libssl-dev libdeflate-dev zlib1g-dev libsimdjson-dev libre2-dev)

weft_library(http src/http)
target_link_libraries(weft_http
  PUBLIC weft::io
  PRIVATE OpenSSL::SSL PkgConfig::libcurl PkgConfig::libnghttp2)
weft_needs(http ABOVE io MODULES libcurl libnghttp2 DEBIAN libcurl4-openssl-dev libnghttp2-dev)

option(WEFT_BUILD_CLUSTER "Build weft::cluster, which needs nats.c" ${libnats_FOUND})
if(WEFT_BUILD_CLUSTER)
  pkg_check_modules(libnats REQUIRED IMPORTED_TARGET libnats>=3.4)
  weft_library(cluster src/cluster)
  target_link_libraries(weft_cluster PUBLIC weft::io PRIVATE PkgConfig::libnats OpenSSL::SSL)
  weft_needs(cluster ABOVE io MODULES libnats DEBIAN libnats-dev)
  # Most of the cost of each source is the headers that they share.
  set_target_properties(weft_cluster PROPERTIES UNITY_BUILD "${WEFT_PRECOMPILE_HEADERS}" UNITY_BUILD_BATCH_SIZE 0)
endif()
