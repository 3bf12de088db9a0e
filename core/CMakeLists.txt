include(cmake/dependencies.cmake)

weft_library(core src)
target_compile_features(weft_core PUBLIC cxx_std_20)
# Without it, a large frame can jump over a stack's guard.
target_compile_options(weft_core PUBLIC -fstack-clash-protection)
# Every switch is a call into Boost.Context.
target_compile_options(weft_core PRIVATE -fno-plt)
# Optimized, or the linker would give it the instrumented copies of inline functions such as std::atomic's.
set_source_files_properties(src/offload/fork_join.cpp
  PROPERTIES COMPILE_OPTIONS "-fno-sanitize=thread;-O2" SKIP_PRECOMPILE_HEADERS ON)
target_link_libraries(weft_core PUBLIC Threads::Threads PRIVATE Boost::context TBB::tbb TBB::tbbmalloc)

weft_library(testing testing)
target_link_libraries(weft_testing PUBLIC weft::core PRIVATE Boost::context)
