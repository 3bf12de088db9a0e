include(cmake/dependencies.cmake)

weft_library(io src/bytes src/poll src/net src/tls src/system src/crypto src/deflate src/json src/regex)
target_link_libraries(weft_io
  PUBLIC weft::actors Boost::headers
  PRIVATE PkgConfig::liburing OpenSSL::SSL PkgConfig::libdeflate ZLIB::ZLIB simdjson::simdjson PkgConfig::re2)

weft_library(http src/http)
target_link_libraries(weft_http
  PUBLIC weft::io
  PRIVATE OpenSSL::SSL PkgConfig::libcurl PkgConfig::libnghttp2)

include(cmake/cluster.cmake)
