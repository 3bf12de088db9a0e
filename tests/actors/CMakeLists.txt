weft_test(actors LINK weft::actors)

# Each case of wrong/messages.cpp must fail to compile, briefly and with these words.
function(weft_wrong_message case expected)
  add_test(NAME actors-wrong-${case}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/wrong/check "${expected}" ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only
      -DWRONG_${case} -I${PROJECT_SOURCE_DIR}/core/include -I${PROJECT_SOURCE_DIR}/actors/flow/include
      -I${PROJECT_SOURCE_DIR}/actors/actor/include
      ${CMAKE_CURRENT_SOURCE_DIR}/wrong/messages.cpp)
endfunction()

if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
  weft_wrong_message(SEND "Counter.*Reset.*no public handle")
  weft_wrong_message(ASK "Counter.*Reset.*no public handle")
  weft_wrong_message(CONVERTIBLE "Counter.*int.*no public handle")
  weft_wrong_message(RECIPIENT "Counter.*Reset.*no public handle")
  weft_wrong_message(VIEW "Counter.*string_view.*must own its data")
endif()

# With no case chosen it compiles.
add_library(weft_right_messages OBJECT wrong/messages.cpp)
target_link_libraries(weft_right_messages PRIVATE weft::actors)
