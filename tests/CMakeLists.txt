find_package(GTest CONFIG REQUIRED)

weft_sources(sources support)
list(FILTER sources EXCLUDE REGEX /certificates[.]cpp$)
add_library(weft_test_support STATIC ${sources})
target_include_directories(weft_test_support PUBLIC . ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(weft_test_support PUBLIC weft::testing GTest::gtest GTest::gtest_main)
weft_set_warnings(weft_test_support)
weft_precompile(weft_test_support <gtest/gtest.h>)
# Tests take far longer to optimize than to run.
target_compile_options(weft_test_support PUBLIC $<$<CONFIG:Release>:-Og>)

# weft_test(NAME [BOTH_POLLERS] [LINK target...]) makes bin/test-NAME from the calling folder's sources.
function(weft_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg BOTH_POLLERS "" LINK)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  weft_program(test-${name} SOURCES ${sources} LINK weft_test_support ${arg_LINK})
  weft_reuse_precompiled(test-${name} weft_test_support)
  if(arg_BOTH_POLLERS)
    foreach(poller epoll io_uring)
      add_test(NAME ${name}-${poller} COMMAND test-${name} --gtest_brief=1)
      set_tests_properties(${name}-${poller} PROPERTIES ENVIRONMENT WEFT_POLLER=${poller} TIMEOUT 600)
    endforeach()
  else()
    add_test(NAME ${name} COMMAND test-${name} --gtest_brief=1)
    set_tests_properties(${name} PROPERTIES TIMEOUT 600)
  endif()
endfunction()

if(NOT WEFT_BUILD_IO)
  foreach(folder core control sync inspect actors streams)
    add_subdirectory(${folder})
  endforeach()
  return()
endif()

find_package(OpenSSL 3 REQUIRED)
add_library(weft_test_certificates STATIC support/certificates.cpp)
target_include_directories(weft_test_certificates PUBLIC .)
target_link_libraries(weft_test_certificates PUBLIC weft::tls PRIVATE OpenSSL::Crypto)
weft_set_warnings(weft_test_certificates)

# Debian keeps these in /usr/sbin, which is not on most users' PATH.
find_program(NGINX nginx PATHS /usr/sbin)
find_program(NGHTTPD nghttpd PATHS /usr/sbin)

weft_add_folders()
