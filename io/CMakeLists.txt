if(NOT WEFT_BUILD_IO)
  return()
endif()

find_package(Boost 1.81 CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(liburing REQUIRED IMPORTED_TARGET GLOBAL liburing>=2.3)
pkg_check_modules(libdeflate REQUIRED IMPORTED_TARGET GLOBAL libdeflate)

weft_library(io src/bytes src/poll src/net)
target_link_libraries(weft_io PUBLIC weft::core PRIVATE PkgConfig::liburing PkgConfig::libdeflate)

weft_library(http src/http)
target_link_libraries(weft_http PUBLIC weft::io PRIVATE Boost::headers)
