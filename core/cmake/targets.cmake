# What weft's libraries and programs have in common, and how a program is declared.
include(GNUInstallDirs)

function(weft_set_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion)
endfunction()

function(weft_set_library_options target)
  weft_set_warnings(${target})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  # Some outside libraries add -pthread, and a precompiled header must agree with its users on that.
  target_compile_options(${target} PRIVATE -fno-semantic-interposition -pthread)
endfunction()

include(${CMAKE_CURRENT_LIST_DIR}/precompile.cmake)

# Every .cpp under the given folders.
function(weft_sources result)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${found} PARENT_SCOPE)
endfunction()

# Gives a source the full types that the gdb script reads, whatever the build.
function(weft_describe_to_debugger source)
  set_source_files_properties(${source} PROPERTIES SKIP_PRECOMPILE_HEADERS ON
    COMPILE_OPTIONS "-g2;$<IF:$<CXX_COMPILER_ID:GNU>,-femit-class-debug-always,-fstandalone-debug>")
endfunction()

# weft_program(NAME SOURCES file... LINK target...) makes bin/NAME in the build tree.
function(weft_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  add_executable(${name} ${arg_SOURCES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_link_libraries(${name} PRIVATE ${arg_LINK})
  weft_set_warnings(${name})
  weft_reuse_precompiled(${name} weft_program_headers)
endfunction()

# Adds each folder below this one that has a CMakeLists.txt.
function(weft_add_folders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()
