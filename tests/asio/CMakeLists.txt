if(NOT TARGET weft::asio)
  return()
endif()
weft_test(asio LINK weft::asio)
# Asio uses fences, which ThreadSanitizer does not follow, only to order what its locks order too.
target_compile_options(test-asio PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
