# How a component is declared. A component is a folder with its own `include`, `src` and `CMakeLists.txt`. To add one,
# make the folder under `io`, call `weft_component` there, and declare any new library in outside.cmake.
include(${CMAKE_CURRENT_LIST_DIR}/outside.cmake)

# Adds the folder that declares weft::NAME, unless it has been added.
function(weft_add_component name)
  set(folder_of_core core)
  set(folder_of_testing core)
  set(folder_of_flow actors/flow)
  set(folder_of_flow_testing actors/flow)
  set(folder_of_actors actors/actor)
  set(folder_of_io io)
  set(folder io/${name})
  if(DEFINED folder_of_${name})
    set(folder ${folder_of_${name}})
  endif()
  if(TARGET weft_${name})
    return()
  elseif(NOT EXISTS ${weft_SOURCE_DIR}/${folder}/CMakeLists.txt)
    message(FATAL_ERROR "weft has no component called '${name}'")
  endif()
  add_subdirectory(${weft_SOURCE_DIR}/${folder} ${weft_BINARY_DIR}/${folder})
endfunction()

# weft_component(NAME [SOURCES folder] [ABOVE component...] [USES library...] [EXPOSES library...] [OPTIONS flag...]
#                [SEPARATE folder...])
#
# Makes the target weft::NAME from the sources in the folder. Without SOURCES, the target is a set of other components.
#   ABOVE    the components whose public headers it may include, along with those below them
#   USES     the libraries from outside.cmake that its sources need
#   EXPOSES  the libraries that its public headers need too
#   OPTIONS  compiler options for its own sources
#   SEPARATE the folders whose sources are never compiled as one: their inlining is tuned, or their names clash
function(weft_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" SOURCES "ABOVE;USES;EXPOSES;OPTIONS;SEPARATE")
  set(target weft_${name})
  foreach(component IN LISTS arg_ABOVE)
    weft_add_component(${component})
  endforeach()

  if(arg_SOURCES)
    set(reach PUBLIC)
    weft_sources(sources ${arg_SOURCES})
    add_library(${target} ${sources})
    set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN
      VERSION ${weft_VERSION} SOVERSION ${weft_VERSION_MAJOR}.${weft_VERSION_MINOR})
    target_include_directories(${target} PRIVATE ${arg_SOURCES})
    weft_set_library_options(${target})
    weft_compile_by_folder(${target} "${sources}" ${arg_SEPARATE})
    if(arg_OPTIONS)
      target_compile_options(${target} PRIVATE ${arg_OPTIONS})
      weft_precompile(${target})
    else()
      weft_reuse_precompiled(${target} weft_library_headers)
    endif()
  else()
    set(reach INTERFACE)
    add_library(${target} INTERFACE)
  endif()
  add_library(weft::${name} ALIAS ${target})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/include)
    target_include_directories(${target} ${reach}
      $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  endif()

  foreach(component IN LISTS arg_ABOVE)
    target_link_libraries(${target} ${reach} weft::${component})
  endforeach()
  foreach(library IN LISTS arg_USES arg_EXPOSES)
    weft_find_outside(${library} found problem)
    if(problem)
      message(FATAL_ERROR "weft::${name} ${problem}\nOr set WEFT_COMPONENTS to the components that you use.")
    elseif(library IN_LIST arg_EXPOSES)
      target_link_libraries(${target} ${reach} ${found})
    else()
      target_link_libraries(${target} PRIVATE ${found})
    endif()
  endforeach()

  set_property(TARGET ${target} PROPERTY EXPORT_NAME ${name})
  set_property(TARGET ${target} PROPERTY WEFT_ABOVE ${arg_ABOVE})
  set_property(TARGET ${target} PROPERTY WEFT_OUTSIDE ${arg_USES} ${arg_EXPOSES})
  # In this list, each component follows those that it is above.
  set_property(GLOBAL APPEND PROPERTY WEFT_DECLARED ${name})
endfunction()
