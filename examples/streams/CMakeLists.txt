foreach(name cold hot actors)
  weft_program(example-flow-${name} SOURCES ${name}.cpp LINK weft::actors)
  add_test(NAME example-flow-${name} COMMAND example-flow-${name})
endforeach()
