# In a project that names no components, weft::http and weft::cluster also bring all of weft::io, and so actors and
# regular expressions. The installed package reads this file too. PREFIX is what the targets' real names begin with.
function(weft_widen_targets prefix)
  foreach(name http cluster)
    if(TARGET ${prefix}${name} AND TARGET weft::io)
      set_property(TARGET ${prefix}${name} APPEND PROPERTY INTERFACE_LINK_LIBRARIES $<BUILD_INTERFACE:weft::io>)
    endif()
  endforeach()
endfunction()
