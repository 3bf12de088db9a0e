weft_component(net SOURCES src ABOVE flow USES liburing)
target_include_directories(weft_net PRIVATE ../tls/src)
weft_find_outside(libssl found problem)
target_link_libraries(weft_net PRIVATE weft::tls ${found})
