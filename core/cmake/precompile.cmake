# Reading the standard headers is about half the cost of a small source. No source relies on this: clang-tidy
# reads each one without it.
set(WEFT_COMMON_HEADERS <algorithm> <array> <atomic> <chrono> <functional> <memory> <mutex> <optional> <span>
  <stop_token> <string> <thread> <unordered_map> <variant> <vector>)

function(weft_precompile target)
  if(WEFT_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} PRIVATE ${WEFT_COMMON_HEADERS} ${ARGN})
  endif()
endfunction()

# The two targets must be compiled with the same options.
function(weft_reuse_precompiled target donor)
  if(WEFT_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM ${donor})
  endif()
endfunction()

# Programs are too small to have their own, so they share this target's.
if(WEFT_PRECOMPILE_HEADERS)
  file(CONFIGURE OUTPUT program_headers.cpp CONTENT "")
  add_library(weft_program_headers OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/program_headers.cpp)
  target_link_libraries(weft_program_headers PRIVATE weft::core)
  weft_set_warnings(weft_program_headers)
  weft_precompile(weft_program_headers <iostream>)
endif()
