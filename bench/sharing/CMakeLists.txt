# A project of its own, because all of weft must be built with GCC's instrumentation. See `run`.
if(NOT CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR)
  return()
endif()
cmake_minimum_required(VERSION 3.25)
project(weft_sharing CXX)

add_library(counter OBJECT counter.cpp)
target_compile_options(counter PRIVATE -O2 -std=c++20)

# ThreadSanitizer's calls before each access, without its library and without weft's knowing.
add_compile_options(-O2 -DNDEBUG -fsanitize=thread -U__SANITIZE_THREAD__ --param=tsan-instrument-func-entry-exit=0 -w)
set(WEFT_PRECOMPILE_HEADERS ON)
add_subdirectory(../.. weft EXCLUDE_FROM_ALL)

add_executable(counted main.cpp http.cpp messages.cpp waking.cpp ../workloads/actors.cpp
  ../workloads/savina.cpp)
target_link_libraries(counted PRIVATE weft::http weft::actors counter)
# Fixed addresses are what addr2line reads.
target_link_options(counted PRIVATE -no-pie LINKER:--wrap=pthread_setname_np)
