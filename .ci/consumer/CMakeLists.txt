# A user's project. It fetches weft from WEFT_URL at WEFT_COMMIT if those are set, and else finds it installed.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(WEFT_URL)
  include(FetchContent)
  FetchContent_Declare(weft GIT_REPOSITORY ${WEFT_URL} GIT_TAG ${WEFT_COMMIT})
  FetchContent_MakeAvailable(weft)
  foreach(folder tests examples bench)
    if(EXISTS ${weft_BINARY_DIR}/${folder})
      message(FATAL_ERROR "A fetched weft must not build its ${folder}")
    endif()
  endforeach()
else()
  find_package(weft 0.1 REQUIRED)
endif()

# With no components named, weft::http brings the actors and the rest of weft::io.
add_executable(app main.cpp)
target_link_libraries(app PRIVATE weft::http)

add_executable(everything main.cpp)
target_link_libraries(everything PRIVATE weft::weft weft::testing weft::flow_testing weft::cluster)
