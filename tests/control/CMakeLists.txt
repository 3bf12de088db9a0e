weft_test(control LINK weft::core)
# g++ 12 takes the constructor of std::stop_source for a read of the new object.
set_source_files_properties(bridge_test.cpp PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
