# How each of weft's libraries and programs is declared.
include(GNUInstallDirs)

function(weft_set_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion)
endfunction()

include(${CMAKE_CURRENT_LIST_DIR}/precompile.cmake)

# Every .cpp under the given folders.
function(weft_sources result)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${found} PARENT_SCOPE)
endfunction()

# Offers the target weft_NAME to users as weft::NAME, in the build tree and in the installed package.
function(weft_publish name)
  add_library(weft::${name} ALIAS weft_${name})
  set_target_properties(weft_${name} PROPERTIES EXPORT_NAME ${name})
  set_property(GLOBAL APPEND PROPERTY WEFT_LIBRARIES weft_${name})
endfunction()

# weft_library(NAME FOLDER...) makes weft::NAME from the sources in the folders.
function(weft_library name)
  weft_sources(sources ${ARGN})
  add_library(weft_${name} ${sources})
  weft_publish(${name})
  set_target_properties(weft_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON INSTALL_RPATH $ORIGIN
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_compile_options(weft_${name} PRIVATE -fno-semantic-interposition)
  target_include_directories(weft_${name}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE src)
  weft_set_warnings(weft_${name})
  weft_precompile(weft_${name})
endfunction()

# weft_needs(NAME [ABOVE library...] [MODULES module...] [LIBS flag...] [DEBIAN package...]) says what weft::NAME
# needs, for pkg-config and for the Debian package.
function(weft_needs name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "ABOVE;MODULES;LIBS;DEBIAN")
  foreach(kind ABOVE MODULES LIBS DEBIAN)
    set_property(TARGET weft_${name} APPEND PROPERTY WEFT_${kind} ${arg_${kind}})
  endforeach()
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
