# Installs each component that was declared: its library, its headers, and its part of the CMake package.
include(CMakePackageConfigHelpers)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/weft)
get_property(components GLOBAL PROPERTY WEFT_DECLARED)
list(TRANSFORM components PREPEND weft_ OUTPUT_VARIABLE targets)
add_custom_target(weft_libraries) # All that is installed.
add_dependencies(weft_libraries ${targets})

set(declarations "")
foreach(name IN LISTS components)
  install(TARGETS weft_${name} EXPORT weft-${name}-targets)
  install(EXPORT weft-${name}-targets NAMESPACE weft:: DESTINATION ${package})
  get_property(folder TARGET weft_${name} PROPERTY SOURCE_DIR)
  if(EXISTS ${folder}/include)
    install(DIRECTORY ${folder}/include/ TYPE INCLUDE)
  endif()
  get_property(above TARGET weft_${name} PROPERTY WEFT_ABOVE)
  get_property(outside TARGET weft_${name} PROPERTY WEFT_OUTSIDE)
  string(APPEND declarations "  set(above_${name} \"${above}\")\n  set(outside_of_${name} \"${outside}\")\n")
endforeach()

install(FILES ${CMAKE_CURRENT_LIST_DIR}/../gdb/weft.py DESTINATION ${CMAKE_INSTALL_DATADIR}/weft/gdb)

configure_file(${CMAKE_CURRENT_LIST_DIR}/weft-config.cmake.in weft-config.cmake @ONLY)
write_basic_package_version_file(weft-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/weft-config.cmake ${PROJECT_BINARY_DIR}/weft-config-version.cmake
  ${CMAKE_CURRENT_LIST_DIR}/outside.cmake ${CMAKE_CURRENT_LIST_DIR}/widen.cmake DESTINATION ${package})
