# Installs each library that was declared, with its layer's headers and cmake/dependencies.cmake.
include(CMakePackageConfigHelpers)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/weft)
get_property(libraries GLOBAL PROPERTY WEFT_LIBRARIES)
install(TARGETS ${libraries} EXPORT weft-targets)
install(EXPORT weft-targets NAMESPACE weft:: DESTINATION ${package})

foreach(library IN LISTS libraries)
  get_target_property(folder ${library} SOURCE_DIR)
  list(APPEND layers ${folder})
endforeach()
list(REMOVE_DUPLICATES layers)
list(REMOVE_ITEM layers ${PROJECT_SOURCE_DIR})

foreach(folder IN LISTS layers)
  cmake_path(GET folder FILENAME layer)
  install(DIRECTORY ${folder}/include/ TYPE INCLUDE)
  if(EXISTS ${folder}/cmake/dependencies.cmake)
    install(FILES ${folder}/cmake/dependencies.cmake DESTINATION ${package} RENAME ${layer}-dependencies.cmake)
    list(APPEND layers_with_dependencies ${layer})
  endif()
endforeach()

install(FILES ${CMAKE_CURRENT_LIST_DIR}/../gdb/weft.py DESTINATION ${CMAKE_INSTALL_DATADIR}/weft/gdb)

configure_file(${CMAKE_CURRENT_LIST_DIR}/weft-config.cmake.in weft-config.cmake @ONLY)
write_basic_package_version_file(weft-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/weft-config.cmake ${PROJECT_BINARY_DIR}/weft-config-version.cmake
  DESTINATION ${package})
