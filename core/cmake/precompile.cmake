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

# Compiles the sources of each folder as one, except in the folders that follow. Most of the cost of a source is the
# templates that it shares with its neighbours.
function(weft_compile_by_folder target sources)
  if(NOT WEFT_PRECOMPILE_HEADERS)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # GCC takes each included source for a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder)
    if(NOT folder IN_LIST ARGN)
      string(MAKE_C_IDENTIFIER ${folder} group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()

# Most libraries and all programs are too small to have their own, so they share the headers of these two targets.
if(WEFT_PRECOMPILE_HEADERS)
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
  foreach(target weft_library_headers weft_program_headers)
    add_library(${target} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cpp)
    target_compile_features(${target} PRIVATE cxx_std_20)
    target_compile_options(${target} PRIVATE -fstack-clash-protection)
  endforeach()
  weft_set_library_options(weft_library_headers)
  weft_precompile(weft_library_headers)
  weft_set_warnings(weft_program_headers)
  weft_precompile(weft_program_headers <iostream>)
endif()
