# A project of its own, because all of weft must be built with Clang's instrumentation. See `run`.
cmake_minimum_required(VERSION 3.25)
project(weft_fuzz CXX)

add_compile_options(-O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=address,undefined)
set(WEFT_PRECOMPILE_HEADERS ON)
add_subdirectory(../../.. weft EXCLUDE_FROM_ALL)

foreach(name connection response websocket)
  add_executable(fuzz-${name} ${name}.cpp)
  target_include_directories(fuzz-${name} PRIVATE ../../../io/http/src)
  target_link_libraries(fuzz-${name} PRIVATE weft::weft)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
endforeach()
