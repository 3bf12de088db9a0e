# A user's project that needs only weft::${COMPONENT}. It builds weft from WEFT_SOURCE if that is set, and else finds
# it installed.
cmake_minimum_required(VERSION 3.25)
project(component LANGUAGES CXX)

if(WEFT_SOURCE)
  set(WEFT_COMPONENTS ${COMPONENT})
  include(FetchContent)
  FetchContent_Declare(weft SOURCE_DIR ${WEFT_SOURCE})
  FetchContent_MakeAvailable(weft)
else()
  find_package(weft 0.1 REQUIRED COMPONENTS ${COMPONENT})
endif()

add_executable(app ${MAIN})
# With the whole archive, the link fails if any of the component's code needs a library that it does not name.
target_link_libraries(app PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,weft::${COMPONENT}>)

if(COMPONENT STREQUAL grpc)
  weft_grpc_library(words ../../examples/grpc/words.proto IMPORT_DIRS ../../examples/grpc)
endif()
