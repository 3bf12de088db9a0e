# weft_grpc_library(NAME file.proto... [IMPORT_DIRS folder...])
#
# Makes the library NAME, with the messages and services of the files, and with weft::grpc. A file is known by its path
# from the first of IMPORT_DIRS that holds it, by default the calling folder. So `shop/orders.proto` is imported by that
# name, and gives the headers "shop/orders.pb.h" and "shop/orders.weft.hpp". The target NAME-sources only
# generates the code, as an editor or a linter needs it.
function(weft_grpc_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" IMPORT_DIRS)
  if(NOT arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "weft_grpc_library(${name}) names no .proto file")
  endif()
  find_program(WEFT_PROTOC protoc REQUIRED)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${name}-generated)
  file(MAKE_DIRECTORY ${output})
  set(roots "")
  foreach(root IN LISTS arg_IMPORT_DIRS CMAKE_CURRENT_SOURCE_DIR)
    cmake_path(ABSOLUTE_PATH root NORMALIZE)
    list(APPEND roots ${root})
  endforeach()
  list(TRANSFORM roots PREPEND --proto_path= OUTPUT_VARIABLE search)

  set(sources "")
  foreach(file IN LISTS arg_UNPARSED_ARGUMENTS)
    cmake_path(ABSOLUTE_PATH file NORMALIZE)
    foreach(root IN LISTS roots)
      cmake_path(IS_PREFIX root ${file} holds)
      if(holds)
        cmake_path(RELATIVE_PATH file BASE_DIRECTORY ${root} OUTPUT_VARIABLE stem)
        break()
      endif()
    endforeach()
    if(NOT holds)
      message(FATAL_ERROR "weft_grpc_library(${name}): add the folder of ${file} to IMPORT_DIRS")
    endif()
    cmake_path(REMOVE_EXTENSION stem LAST_ONLY)
    set(stem ${output}/${stem})
    add_custom_command(OUTPUT ${stem}.pb.cc ${stem}.pb.h ${stem}.weft.hpp
      COMMAND ${WEFT_PROTOC} ${search} --plugin=protoc-gen-weft=$<TARGET_FILE:weft::protoc-gen-weft>
        --cpp_out=${output} --weft_out=${output} --dependency_out=${stem}.d ${file}
      DEPENDS ${file} weft::protoc-gen-weft DEPFILE ${stem}.d VERBATIM)
    list(APPEND sources ${stem}.pb.cc)
  endforeach()
  add_custom_target(${name}-sources DEPENDS ${sources})
  add_library(${name} STATIC ${sources})
  add_dependencies(${name} ${name}-sources)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${name} SYSTEM PUBLIC $<BUILD_INTERFACE:${output}>)
  target_link_libraries(${name} PUBLIC weft::grpc)
endfunction()
