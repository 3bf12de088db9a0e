# The libraries from outside that weft's components use. The installed package reads this file too.

# weft_outside(NAME DEBIAN package... [HEADERS prefix] [PACKAGE argument... TARGETS target...] [MODULE module]
#              [LIBS flag...] [VERSIONS oldest too-new])
#
# A library is found by `find_package(argument...)` if it has PACKAGE, and else by its pkg-config MODULE. weft's own
# pkg-config files name the MODULE and the LIBS. VERSIONS is for a PACKAGE that cannot check a range itself. Only a
# component that names the library may include headers that begin with the HEADERS prefix.
function(weft_outside name)
  set_property(GLOBAL PROPERTY WEFT_OUTSIDE_${name} ${ARGN})
endfunction()

weft_outside(threads DEBIAN libc6-dev PACKAGE Threads TARGETS Threads::Threads)
weft_outside(boost DEBIAN libboost1.81-dev PACKAGE Boost 1.81 CONFIG TARGETS Boost::headers)
weft_outside(boost_context DEBIAN libboost-context1.81-dev HEADERS boost/context/
  PACKAGE Boost 1.81 CONFIG COMPONENTS context TARGETS Boost::context LIBS -lboost_context)
weft_outside(tbb DEBIAN libtbb-dev HEADERS oneapi/
  PACKAGE TBB 2021.8 CONFIG COMPONENTS tbb tbbmalloc TARGETS TBB::tbb TBB::tbbmalloc MODULE tbb LIBS -ltbbmalloc)
weft_outside(liburing DEBIAN liburing-dev pkgconf HEADERS liburing MODULE liburing>=2.3)
weft_outside(libcrypto DEBIAN libssl-dev HEADERS openssl/ PACKAGE OpenSSL 3 TARGETS OpenSSL::Crypto MODULE libcrypto>=3)
weft_outside(libssl DEBIAN libssl-dev HEADERS openssl/ PACKAGE OpenSSL 3 TARGETS OpenSSL::SSL MODULE openssl>=3)
weft_outside(libdeflate DEBIAN libdeflate-dev pkgconf HEADERS libdeflate MODULE libdeflate>=1.14)
weft_outside(zlib DEBIAN zlib1g-dev HEADERS zlib PACKAGE ZLIB 1.2.11 TARGETS ZLIB::ZLIB MODULE zlib>=1.2.11)
weft_outside(libzstd DEBIAN libzstd-dev pkgconf HEADERS zstd MODULE libzstd>=1.4)
weft_outside(libbrotlienc DEBIAN libbrotli-dev pkgconf HEADERS brotli/encode MODULE libbrotlienc>=1.0.9)
weft_outside(libbrotlidec DEBIAN libbrotli-dev pkgconf HEADERS brotli/decode MODULE libbrotlidec>=1.0.9)
# weft::json reads simdjson's tape and string buffer directly, and another major version may change their format.
weft_outside(simdjson DEBIAN libsimdjson-dev HEADERS simdjson
  PACKAGE simdjson CONFIG TARGETS simdjson::simdjson MODULE simdjson>=3.0.1 VERSIONS 3.0.1 5)
weft_outside(re2 DEBIAN libre2-dev pkgconf HEADERS re2/ MODULE re2)
weft_outside(libidn2 DEBIAN libidn2-dev pkgconf HEADERS idn2 MODULE libidn2>=2.3)
weft_outside(libnghttp2 DEBIAN libnghttp2-dev pkgconf HEADERS nghttp2/ MODULE libnghttp2>=1.52)
weft_outside(protobuf DEBIAN libprotobuf-dev protobuf-compiler pkgconf HEADERS google/protobuf/ MODULE protobuf>=3.21)
# For the code generator of weft::grpc.
weft_outside(libprotoc DEBIAN libprotoc-dev protobuf-compiler
  PACKAGE Protobuf 3.21 TARGETS protobuf::libprotoc protobuf::protoc)
weft_outside(libpq DEBIAN libpq-dev pkgconf HEADERS libpq-fe MODULE libpq>=14)
weft_outside(hiredis DEBIAN libhiredis-dev pkgconf HEADERS hiredis/ MODULE hiredis>=0.14)
weft_outside(sqlite DEBIAN libsqlite3-dev pkgconf HEADERS sqlite3 MODULE sqlite3>=3.35)
weft_outside(libnats DEBIAN libnats-dev pkgconf HEADERS nats/ MODULE libnats>=3.4)

# Sets outside_DEBIAN, outside_PACKAGE and so on, as they were declared for the library NAME.
macro(weft_read_outside name)
  get_property(declaration GLOBAL PROPERTY WEFT_OUTSIDE_${name})
  cmake_parse_arguments(outside "" "HEADERS;MODULE" "DEBIAN;PACKAGE;TARGETS;LIBS;VERSIONS" ${declaration})
endmacro()

# Looks for the library NAME. Sets TARGETS to what must be linked, and PROBLEM to what the user must do if it is missing.
function(weft_find_outside name targets problem)
  weft_read_outside(${name})
  if(outside_PACKAGE)
    find_package(${outside_PACKAGE} QUIET)
    list(GET outside_PACKAGE 0 package)
    set(found ${${package}_FOUND})
    foreach(target IN LISTS outside_TARGETS)
      if(NOT TARGET ${target})
        set(found FALSE)
      endif()
    endforeach()
    list(JOIN outside_PACKAGE " " wanted)
    string(REGEX REPLACE " (CONFIG|COMPONENTS).*" "" wanted "${wanted}")
    if(outside_VERSIONS)
      list(GET outside_VERSIONS 0 oldest)
      list(GET outside_VERSIONS 1 too_new)
      string(APPEND wanted " >= ${oldest} and < ${too_new}")
      if("${${package}_VERSION}" VERSION_LESS oldest OR "${${package}_VERSION}" VERSION_GREATER_EQUAL too_new)
        set(found FALSE)
      endif()
    endif()
  else()
    set(found FALSE)
    find_package(PkgConfig QUIET)
    if(PkgConfig_FOUND)
      pkg_check_modules(weft_${name} QUIET IMPORTED_TARGET ${outside_MODULE})
      set(found ${weft_${name}_FOUND})
    endif()
    set(outside_TARGETS PkgConfig::weft_${name})
    set(wanted ${outside_MODULE})
  endif()
  set(${targets} ${outside_TARGETS} PARENT_SCOPE)
  set(${problem} "" PARENT_SCOPE)
  if(NOT found)
    list(JOIN outside_DEBIAN " " packages)
    set(${problem} "needs ${wanted}, which was not found. On Debian 12: apt install ${packages}" PARENT_SCOPE)
  endif()
endfunction()
