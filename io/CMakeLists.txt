include(cmake/dependencies.cmake)

weft_library(io src/bytes src/poll src/net)
target_link_libraries(weft_io PUBLIC weft::core PRIVATE PkgConfig::liburing PkgConfig::libdeflate)

weft_library(http src/http)
target_link_libraries(weft_http PUBLIC weft::io PRIVATE Boost::headers)
