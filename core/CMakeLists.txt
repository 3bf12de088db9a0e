# -fno-plt, because every switch is a call into Boost.Context.
weft_component(core SOURCES src USES boost_context tbb EXPOSES threads OPTIONS -fno-plt -fno-tree-slp-vectorize
  SEPARATE src/bytes src/fiber src/loop src/support src/sync src/task)
target_compile_features(weft_core PUBLIC cxx_std_20)
# Without it, a large frame can jump over a stack's guard.
target_compile_options(weft_core PUBLIC -fstack-clash-protection)
# Optimized, or the linker would give it the instrumented copies of inline functions such as std::atomic's.
set_source_files_properties(src/offload/fork_join.cpp
  PROPERTIES COMPILE_OPTIONS "-fno-sanitize=thread;-O2" SKIP_PRECOMPILE_HEADERS ON)

weft_describe_to_debugger(src/runtime/inspector.cpp)
# GCC has it among its own files, where Clang finds the library and not the header.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libbacktrace.a
  OUTPUT_VARIABLE backtrace_library OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET backtrace_library PARENT_PATH compiler_files)
find_file(WEFT_BACKTRACE_HEADER backtrace.h HINTS ${compiler_files}/include NO_DEFAULT_PATH)
if(WEFT_BACKTRACE_HEADER)
  set_source_files_properties(src/sample/symbols.cpp
    PROPERTIES COMPILE_DEFINITIONS WEFT_LIBBACKTRACE="${WEFT_BACKTRACE_HEADER}")
  target_link_libraries(weft_core PRIVATE backtrace)
  set_property(TARGET weft_core PROPERTY WEFT_LIBS -lbacktrace)
else()
  message(STATUS "The compiler has no libbacktrace, so backtraces will be offsets for addr2line")
endif()

weft_component(testing SOURCES testing ABOVE core USES boost_context)
target_include_directories(weft_testing PRIVATE src)
# Nothing else refers to the simulated network of weft::net, so only programs that simulate are linked with it.
set(keep_network -Wl,-u,weft_simulated_network_stack)
target_link_options(weft_testing INTERFACE ${keep_network})
set_property(TARGET weft_testing PROPERTY WEFT_LIBS ${keep_network})
